#include "engine/kinds/blend/tuning.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/eval/validator.h"
#include "engine/kinds/blend/descent.h"
#include "kvstore/base/parallel.h"

namespace factord::engine {
namespace {

// With fewer trials that bear on something, its default stands.
constexpr size_t kMinTrials = 30;

// In standard errors.
constexpr double kBeyondNoise = 2;

// Trending keeps this weight at least, since it alone orders the list of an unknown user.
constexpr float kMinTrendingWeight = 0.01F;

void FindSignals(const BlendWeights& weights, std::span<Trial* const> trials) {
  const ColumnWeights columns(weights);
  for (Trial* trial : trials) {
    trial->signals.clear();
    for (const Trial::Candidate& candidate : trial->candidates)
      trial->signals.push_back(columns.EvidenceOf(*trial, candidate).Signals());
  }
}

// Returns by how many standard errors `a` leads.
double Lead(std::span<const double> a, std::span<const double> b) {
  PairedDifferences differences;
  for (size_t i = 0; i < a.size(); ++i) differences.Add(a[i] - b[i]);
  return differences.Mean() / std::max(differences.StandardError(), 1e-12);
}

std::vector<float> ScoresIn(const Trial& trial, const BlendWeights& weights) {
  std::vector<float> scores(trial.signals.size());
  for (size_t i = 0; i < scores.size(); ++i) scores[i] = Weigh(weights, trial.signals[i]);
  return scores;
}

// The tuning of one set of weights.
class Tuner {
 public:
  Tuner(std::vector<Trial*> trials, uint64_t seed, BlendWeights weights)
      : trials_(std::move(trials)), seed_(seed), weights_(std::move(weights)) {}

  void Learn(Open open) { Descend({trials_.data(), trials_.size()}, seed_, open, weights_); }

  BlendWeights Settle(const BlendWeights& defaults) && {
    FindSignals(weights_, trials_);
    const std::string learned = weights_.SerializeAsString();
    Refine(DropTheUseless(/*seen=*/false), /*seen=*/false);
    if (CountTrials([](const Trial& trial) { return trial.wanted_seen > 0; }) < kMinTrials) {
      const SignalWeights seen = std::exchange(*weights_.mutable_seen(), weights_.unseen());
      weights_.mutable_seen()->set_in_request(
          seen.in_request() == 0 ? 0 : seen.in_request() + seen.just_had() + seen.constant());
    } else {
      if (weights_.unseen().next() == 0) weights_.mutable_seen()->set_next(0);
      if (weights_.SerializeAsString() != learned) Learn(Open::kSeen);
      const std::vector<SignalField> helpful = DropTheUseless(/*seen=*/true);
      BalanceRepeats();
      Refine(helpful, /*seen=*/true);
    }
    KeepTrendsAlive(defaults);
    return weights_;
  }

 private:
  template <typename Predicate>
  size_t CountTrials(const Predicate& predicate) const {
    return std::ranges::count_if(trials_, [&](const Trial* trial) { return predicate(*trial); });
  }

  SignalWeights& WeightsOf(bool seen) {
    return seen ? *weights_.mutable_seen() : *weights_.mutable_unseen();
  }

  std::vector<double> LogLikelihoods(bool with_repeats) const {
    std::vector<double> values;
    values.reserve(trials_.size());
    std::vector<float> shares;
    for (const Trial* trial : trials_)
      values.push_back(-SoftmaxLoss(*trial, with_repeats, ScoresIn(*trial, weights_), shares));
    return values;
  }

  std::vector<double> Ndcgs(bool with_repeats) const {
    std::vector<double> values;
    values.reserve(trials_.size());
    for (const Trial* trial : trials_)
      values.push_back(ListAndJudge(*trial, with_repeats, ScoresIn(*trial, weights_)).ndcg);
    return values;
  }

  // Says whether a signal sets any candidates apart in enough trials. A user who is new has only
  // the items' biases for its taste.
  bool WasTried(const SignalField& field, bool seen) const {
    const float noticeable = field.value == &Evidence::taste ? 0.011F : 0;
    const auto is_set_apart = [&](const Evidence& signals) {
      return signals.seen == seen && std::abs(signals.*field.value) > noticeable;
    };
    return CountTrials([&](const Trial& trial) {
             return std::ranges::any_of(trial.signals, is_set_apart);
           }) >= kMinTrials;
  }

  // Turns off the signals that were tried and do not help beyond noise. Returns those that help.
  // New items have nothing but their content, so that stays however few of them were wanted.
  std::vector<SignalField> DropTheUseless(bool seen) {
    SignalWeights& own = WeightsOf(seen);
    std::vector<SignalField> helpful;
    for (const SignalField& field : kSignalFields) {
      if (field.value == &Evidence::new_content || !WasTried(field, seen)) continue;
      const float weight = field.In(own);
      const std::vector<double> with = LogLikelihoods(seen);
      field.Set(own, 0);
      if (Lead(with, LogLikelihoods(seen)) < kBeyondNoise) continue;
      field.Set(own, weight);
      helpful.push_back(field);
    }
    return helpful;
  }

  // Halves, doubles or drops each weight if that helps the lists' own measure beyond noise, since a
  // softmax also cares for what no list shows.
  void Refine(std::span<const SignalField> fields, bool seen) {
    // A basket that is cut at random is too unlike a real request for that.
    if (2 * CountTrials([](const Trial& trial) { return trial.sort == Trial::Sort::kLive; }) <
        trials_.size())
      return;
    SignalWeights& own = WeightsOf(seen);
    std::vector<double> best = Ndcgs(seen);
    for (const SignalField& field : fields) {
      const SignalWeights before = own;
      SignalWeights chosen = own;
      const float typical = seen ? MeanOfWantedRepeats(field) : 0;
      for (const float factor : {0.5F, 2.0F, 0.0F}) {
        const float weight = field.In(before);
        field.Set(own, weight * factor);
        // Repeats keep their level.
        own.set_constant(before.constant() + (1 - factor) * weight * typical);
        std::vector<double> ndcgs = Ndcgs(seen);
        if (Lead(ndcgs, best) < kBeyondNoise) continue;
        best = std::move(ndcgs);
        chosen = own;
      }
      own = chosen;
    }
  }

  float MeanOfWantedRepeats(const SignalField& field) const {
    PairedDifferences values;
    for (const Trial* trial : trials_) {
      for (size_t i = 0; i < trial->signals.size(); ++i) {
        if (trial->candidates[i].seen && trial->candidates[i].wanted)
          values.Add(trial->signals[i].*field.value);
      }
    }
    return static_cast<float>(values.Mean());
  }

  // Raises or lowers all seen items, to where lists with repeats do best.
  void BalanceRepeats() {
    SignalWeights& own = *weights_.mutable_seen();
    const float learned = own.constant();
    std::pair<double, float> best;
    for (const float shift : {0.0F, -1.0F, -0.5F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F}) {
      own.set_constant(learned + shift);
      const std::vector<double> ndcgs = Ndcgs(/*with_repeats=*/true);
      if (const double sum = std::accumulate(ndcgs.begin(), ndcgs.end(), 0.0); sum > best.first)
        best = {sum, shift};
    }
    own.set_constant(learned + best.second);
  }

  // If no held-out event had a time, only the all-time users were tried. Events that come later are
  // then to count as by default, or as those users do.
  void KeepTrendsAlive(const BlendWeights& defaults) {
    const bool dated = std::ranges::any_of(trials_, &Trial::HasTrends);
    if (!dated && weights_.unseen().trending() == 0) {
      if (weights_.unseen().taste() > 0) weights_.set_all_time(0);
      for (const bool seen : {false, true})
        WeightsOf(seen).set_trending(defaults.unseen().trending());
    }
    for (float& weight : *weights_.mutable_trending()->mutable_by_part()) {
      if (!dated && weight > 0) weight = std::max(weight, weights_.all_time());
    }
    WeightsOf(false).set_trending(std::max(weights_.unseen().trending(), kMinTrendingWeight));
  }

  const std::vector<Trial*> trials_;
  const uint64_t seed_;
  BlendWeights weights_;
};

// Multiplies all scores by one factor, which changes no list.
void Rescale(float factor, SignalWeights& weights) {
  for (const SignalField& field : kSignalFields) field.Set(weights, field.In(weights) * factor);
  weights.set_just_had(weights.just_had() * factor);
  weights.set_in_request(weights.in_request() * factor);
  weights.set_constant(weights.constant() * factor);
}

// The scan has one bias for an item, so each situation's weights are scaled to one weight of
// `trending`.
BlendWeights WithTrendsOf(const BlendWeights& main, BlendWeights weights) {
  const float trending = main.unseen().trending();
  const float factor = trending / std::max(weights.unseen().trending(), trending / 10);
  Rescale(factor, *weights.mutable_unseen());
  Rescale(factor, *weights.mutable_seen());
  weights.mutable_unseen()->set_trending(trending);
  *weights.mutable_trending() = main.trending();
  weights.set_all_time(main.all_time());
  return weights;
}

template <typename Predicate>
std::vector<Trial*> TrialsIf(std::span<Trial> trials, const Predicate& predicate) {
  std::vector<Trial*> some;
  for (Trial& trial : trials) {
    if (predicate(trial)) some.push_back(&trial);
  }
  return some;
}

}  // namespace

SituatedWeights TuneWeights(std::span<Trial> trials, uint64_t seed, const BlendWeights& defaults) {
  constexpr size_t kTrialsForOwnWeights = 200;
  const auto to_learn = [&](Situation situation) {
    return TrialsIf(trials, [&](const Trial& trial) {
      return trial.sort != Trial::Sort::kFrozen && trial.situation == situation;
    });
  };
  std::array<std::vector<Trial*>, kSituations.size()> own;
  std::ranges::transform(kSituations, own.begin(), to_learn);
  auto& [between, within, visitors] = own;
  if (between.size() < kTrialsForOwnWeights)
    std::ranges::copy(std::exchange(within, {}), std::back_inserter(between));

  SituatedWeights weights(defaults);
  if (between.size() >= kMinTrials) {
    BlendWeights start = defaults;
    Descend({between.data(), between.size()}, seed, Open::kAll, start);
    const auto has_own_weights = [&](size_t i) {
      return i == 0 || own[i].size() >= kTrialsForOwnWeights;
    };
    kvstore::ForEachBlock(own.size(), 1, [&](size_t i, size_t /*end*/) {
      if (!has_own_weights(i)) return;
      Tuner tuner(own[i], seed, start);
      if (i > 0) tuner.Learn(Open::kAllButTrends);
      weights[kSituations[i]] = std::move(tuner).Settle(defaults);
    });
    // A situation with too few trials takes the weights of the one before it.
    for (size_t i = 1; i < own.size(); ++i) {
      BlendWeights& set = weights[kSituations[i]];
      set = has_own_weights(i) ? WithTrendsOf(weights.main(), set) : weights[kSituations[i - 1]];
    }
  }
  for (const Situation situation : kSituations)
    FindSignals(weights[situation],
                TrialsIf(trials, [&](const Trial& trial) { return trial.situation == situation; }));
  return weights;
}

TrialOutcomes::TrialOutcomes(std::span<const Trial> trials, const SituatedWeights& weights) {
  std::vector<float> shares;
  for (const Trial& trial : trials) {
    if (trial.sort != Trial::Sort::kLive) continue;
    const std::vector<float> scores = ScoresIn(trial, weights[trial.situation]);
    ndcgs_.push_back(ListAndJudge(trial, /*with_repeats=*/false, scores).ndcg);
    ndcgs_with_repeats_.push_back(ListAndJudge(trial, /*with_repeats=*/true, scores).ndcg);
    log_likelihoods_.push_back(-SoftmaxLoss(trial, /*with_repeats=*/false, scores, shares));
    if (trial.wanted_unseen > 0) ++judged_;
  }
}

// The likelihood is the less noisy measure, but it also cares for what no list shows.
Gain TrialOutcomes::GainOver(const TrialOutcomes& other) const {
  if (judged_ < kMinTrials) return {};
  return {std::accumulate(ndcgs_.begin(), ndcgs_.end(), 0.0) / judged_,
          std::accumulate(other.ndcgs_.begin(), other.ndcgs_.end(), 0.0) / judged_,
          Lead(log_likelihoods_, other.log_likelihoods_) >= kBeyondNoise &&
              Lead(ndcgs_, other.ndcgs_) >= 1 &&
              Lead(ndcgs_with_repeats_, other.ndcgs_with_repeats_) >= 0};
}

}  // namespace factord::engine
