#include "engine/kinds/blend/report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/eval/validator.h"

namespace factord::engine {
namespace {

using CandidateScore = absl::FunctionRef<float(const Trial&, size_t candidate)>;

// The lists that one way to rank gives, in the trials of one sort that want anything.
struct Measured {
  Measured(std::span<const Trial> trials, Trial::Sort sort, bool with_repeats,
           CandidateScore score) {
    std::vector<float> scores;
    for (const Trial& trial : trials) {
      const size_t items = trial.wanted_unseen + (with_repeats ? trial.wanted_seen : 0);
      if (trial.sort != sort || items == 0) continue;
      scores.resize(trial.candidates.size());
      for (size_t i = 0; i < scores.size(); ++i) scores[i] = score(trial, i);
      const ListOutcome outcome = ListAndJudge(trial, with_repeats, scores);
      ndcgs.push_back(outcome.ndcg);
      hits += outcome.hits;
      wanted += items;
    }
  }

  double ndcg() const {
    return ndcgs.empty() ? 0
                         : std::accumulate(ndcgs.begin(), ndcgs.end(), 0.0) /
                               static_cast<double>(ndcgs.size());
  }

  std::vector<double> ndcgs;
  size_t hits = 0;
  size_t wanted = 0;
};

// A count of 0 says nothing, so it puts no item on a list.
float IfAny(float count) { return count > 0 ? count : kUnlisted; }

float TrendIn(const Trial& trial, size_t candidate, const BlendWeights& weights, size_t part) {
  float count = 0;
  for (const auto& [value, column] : trial.CountsOf(trial.candidates[candidate])) {
    if (column % kColumnsOfClass == part)
      count += value * weights.trending().by_type(column / kColumnsOfClass);
  }
  return IfAny(count);
}

// Notes the part of `trending`, and that of `repeat`, which add most for the wanted items.
void NoteMainParts(std::span<const Trial> trials, BlendWeights& weights) {
  const ColumnWeights columns(weights);
  std::array<double, kColumnsOfClass> shares{};
  double all_time = 0;
  for (const Trial& trial : trials) {
    for (const Trial::Candidate& candidate : trial.candidates) {
      if (!candidate.wanted) continue;
      const Evidence sums = columns.EvidenceOf(trial, candidate);
      all_time += weights.all_time() * candidate.users / (1 + sums.trending);
      for (const auto& [value, column] : trial.CountsOf(candidate))
        shares[column % kColumnsOfClass] +=
            columns[column] * value / (1 + sums.*ColumnWeights::SumOf(column));
    }
  }
  const auto trend = std::max_element(shares.begin(), shares.begin() + kTrendParts);
  weights.set_main_trend(*trend > all_time ? trend - shares.begin() : kTrendParts);
  const auto repeats = std::span(shares).subspan(kFirstRepeatColumn);
  weights.set_main_repeat(std::ranges::max_element(repeats) - repeats.begin());
}

// Returns the deviation of what one signal adds to the scores of a trial's candidates.
float SpreadIn(const Trial& trial, const BlendWeights& weights, float Evidence::*signal,
               bool with_seen) {
  PairedDifferences terms;
  for (const Evidence& all : trial.signals) {
    Evidence one{.seen = all.seen};
    if (with_seen || !all.seen) one.*signal = all.*signal;
    terms.Add(Weigh(weights, one) - Weigh(weights, {.seen = all.seen}));
  }
  return static_cast<float>(terms.StandardError() * std::sqrt(trial.signals.size()));
}

// Returns each signal's share of those deviations, summed over the trials. Repeats that were never
// wanted have only their default weight, which says nothing.
SignalWeights SpreadsOf(std::span<const Trial> trials, const SituatedWeights& weights,
                        bool has_repeats) {
  SignalWeights sums;
  for (const Trial& trial : trials) {
    if (trial.signals.empty() || trial.sort != Trial::Sort::kLive) continue;
    const BlendWeights& own = weights[trial.situation];
    std::array<float, kSignalFields.size()> spreads{};
    for (size_t i = 0; i < spreads.size(); ++i)
      spreads[i] = SpreadIn(trial, own, kSignalFields[i].value, has_repeats);
    const float total = std::max(std::accumulate(spreads.begin(), spreads.end(), 0.0F), 1e-30F);
    for (size_t i = 0; i < spreads.size(); ++i) {
      const SignalField& first = FirstFieldOf(kSignalFields[i].signal);
      first.Set(sums, first.In(sums) + spreads[i] / total);
    }
  }
  return sums;
}

}  // namespace

v1::Validation ReportOn(std::span<const Trial> trials, SituatedWeights& situated) {
  BlendWeights& weights = situated[Situation::kBetweenSessions];
  const bool has_repeats =
      std::ranges::any_of(trials, [](const Trial& trial) { return trial.wanted_seen > 0; });
  const bool dated = std::ranges::any_of(trials, &Trial::HasTrends);
  v1::Validation result;
  const auto add = [&](const char* name, CandidateScore score) {
    Measured unseen(trials, Trial::Sort::kLive, /*with_repeats=*/false, score);
    v1::ListQuality& quality = *result.add_lists();
    quality.set_name(name);
    quality.set_ndcg(unseen.ndcg());
    quality.set_hit_rate(static_cast<double>(unseen.hits) /
                         static_cast<double>(std::max<size_t>(unseen.wanted, 1)));
    if (has_repeats)
      quality.set_ndcg_with_repeats(
          Measured(trials, Trial::Sort::kLive, /*with_repeats=*/true, score).ndcg());
    return unseen;
  };
  const auto blended = [&](const Trial& trial, size_t i) {
    return Weigh(situated[trial.situation], trial.signals[i]);
  };
  const auto by_users = [](const Trial& trial, size_t i) { return trial.candidates[i].users; };
  const Measured blend = add("blend", blended);
  add("taste", [](const Trial& trial, size_t i) { return trial.signals[i].taste; });
  if (dated) {
    add("next", [](const Trial& trial, size_t i) { return IfAny(trial.signals[i].next); });
    add("trending", [](const Trial& trial, size_t i) { return IfAny(trial.signals[i].trending); });
    add("repeat", [](const Trial& trial, size_t i) { return IfAny(trial.signals[i].repeat); });
  }
  const auto has = [&](float Evidence::*signal) {
    return std::ranges::any_of(trials, [&](const Trial& trial) {
      return std::ranges::count(trial.signals, 0, signal) < std::ssize(trial.signals);
    });
  };
  if (has(&Evidence::content))
    add("content", [](const Trial& trial, size_t i) { return IfAny(trial.signals[i].content); });
  if (situated.use_towers())
    add("towers", [](const Trial& trial, size_t i) { return trial.signals[i].towers; });
  const Measured bestsellers = add("bestsellers", by_users);
  if (dated) {
    std::array<double, kTrendParts> ndcgs{};
    size_t part = 0;
    const auto by_trend = [&](const Trial& trial, size_t i) {
      return TrendIn(trial, i, weights, part);
    };
    for (; part < kTrendParts; ++part)
      ndcgs[part] = Measured(trials, Trial::Sort::kLive, /*with_repeats=*/false, by_trend).ndcg();
    weights.set_best_trend(part = std::ranges::max_element(ndcgs) - ndcgs.begin());
    add("best trend", by_trend);
  }

  result.set_ndcg(blend.ndcg());
  result.set_baseline_ndcg(bestsellers.ndcg());
  PairedDifferences differences;
  for (size_t i = 0; i < blend.ndcgs.size(); ++i)
    differences.Add(blend.ndcgs[i] - bestsellers.ndcgs[i]);
  if (!blend.ndcgs.empty()) result.set_standard_error(differences.StandardError());
  if (const Measured frozen(trials, Trial::Sort::kFrozen, /*with_repeats=*/false, blended);
      frozen.wanted > 0) {
    result.set_frozen_ndcg(frozen.ndcg());
    result.set_frozen_baseline_ndcg(
        Measured(trials, Trial::Sort::kFrozen, /*with_repeats=*/false, by_users).ndcg());
  }
  NoteMainParts(trials, weights);
  *weights.mutable_spreads() = SpreadsOf(trials, situated, has_repeats);
  return result;
}

}  // namespace factord::engine
