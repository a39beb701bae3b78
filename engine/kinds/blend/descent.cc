#include "engine/kinds/blend/descent.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace factord::engine {
namespace {

constexpr int kDescentSteps = 800;
constexpr double kFirstRate = 0.1;

// How far a weight's logarithm is expected to lie from where it starts.
constexpr double kPriorDeviation = 2;

// Calls visit(weight, is_positive) for each weight that is learned, always in one order.
template <typename Visit>
void ChangeEachWeight(BlendWeights& weights, const Visit& visit) {
  for (Mixture* mixture :
       {weights.mutable_trending(), weights.mutable_next(), weights.mutable_repeat()}) {
    for (float& weight : *mixture->mutable_by_part()) weight = visit(weight, true);
    // The commonest type stays at 1, so a rare one starts out like it.
    for (int type = 1; type < mixture->by_type_size(); ++type)
      mixture->set_by_type(type, visit(mixture->by_type(type), true));
  }
  weights.set_all_time(visit(weights.all_time(), true));
  for (SignalWeights* own : {weights.mutable_unseen(), weights.mutable_seen()}) {
    for (const SignalField& field : kSignalFields) field.Set(*own, visit(field.In(*own), true));
  }
  SignalWeights& seen = *weights.mutable_seen();
  seen.set_just_had(visit(seen.just_had(), false));
  seen.set_in_request(visit(seen.in_request(), false));
  seen.set_constant(visit(seen.constant(), false));
}

// Starts each part at a weight with which it adds about 1 for a wanted item.
void ScaleToTheCounts(std::span<const Trial* const> trials, BlendWeights& weights) {
  constexpr double kEnoughCounts = 30;
  std::array<double, kColumnsOfClass> sums{};
  std::array<double, kColumnsOfClass> counts{};
  double users = 0;
  double wanted = 0;
  for (const Trial* trial : trials) {
    for (const Trial::Candidate& candidate : trial->candidates) {
      if (!candidate.wanted) continue;
      ++wanted;
      users += candidate.users;
      for (const auto& [value, column] : trial->CountsOf(candidate)) {
        sums[column % kColumnsOfClass] += value;
        ++counts[column % kColumnsOfClass];
      }
    }
  }
  if (wanted > 0) weights.set_all_time(static_cast<float>(wanted / users));
  size_t column = 0;
  for (Mixture* mixture :
       {weights.mutable_trending(), weights.mutable_next(), weights.mutable_repeat()}) {
    for (float& weight : *mixture->mutable_by_part()) {
      if (counts[column] >= kEnoughCounts)
        weight = static_cast<float>(counts[column] / sums[column]);
      ++column;
    }
  }
}

// The gradient of some trials' losses.
class WeightGradient {
 public:
  explicit WeightGradient(const BlendWeights& weights)
      : weights_(weights),
        columns_(weights),
        gradient_(weights),
        by_column_((weights.types_size() + 1) * kColumnsOfClass) {
    ChangeEachWeight(gradient_, [](float /*weight*/, bool /*is_positive*/) { return 0.0F; });
  }

  void Add(const Trial& trial) {
    std::vector<Evidence> sums;
    std::vector<Evidence> signals;
    std::vector<float> scores;
    for (const Trial::Candidate& candidate : trial.candidates) {
      signals.push_back(sums.emplace_back(columns_.EvidenceOf(trial, candidate)).Signals());
      scores.push_back(Weigh(weights_, signals.back()));
    }
    std::vector<float> shares;
    for (const bool seen : {false, true}) {
      if (SoftmaxLoss(trial, seen, scores, shares) == 0) continue;
      for (size_t i = 0; i < scores.size(); ++i) {
        if (trial.candidates[i].seen == seen)
          AddCandidate(trial, trial.candidates[i], sums[i], signals[i], shares[i]);
      }
    }
  }

  // Returns it in the order of ChangeEachWeight.
  std::vector<float> Flatten() && {
    for (const SignalField& field : kSignalFields) {
      field.Set(*gradient_.mutable_unseen(), by_field_[0].*field.value);
      field.Set(*gradient_.mutable_seen(), by_field_[1].*field.value);
    }
    size_t column = 0;
    for (int type = 0; type <= weights_.types_size(); ++type) {
      for (const auto& [mixture, gradient] :
           {std::pair(&weights_.trending(), gradient_.mutable_trending()),
            std::pair(&weights_.next(), gradient_.mutable_next()),
            std::pair(&weights_.repeat(), gradient_.mutable_repeat())}) {
        for (int part = 0; part < mixture->by_part_size(); ++part, ++column) {
          (*gradient->mutable_by_part())[part] += by_column_[column] * mixture->by_type(type);
          (*gradient->mutable_by_type())[type] += by_column_[column] * mixture->by_part(part);
        }
      }
    }
    std::vector<float> values;
    ChangeEachWeight(gradient_,
                     [&](float value, bool /*is_positive*/) { return values.emplace_back(value); });
    return values;
  }

 private:
  // A seen candidate shapes only the counts of `repeat`, which are mostly its own.
  void AddCandidate(const Trial& trial, const Trial::Candidate& candidate, const Evidence& sums,
                    const Evidence& signals, float share) {
    Evidence& sum = by_field_[candidate.seen ? 1 : 0];
    for (const SignalField& field : kSignalFields) sum.*field.value += share * signals.*field.value;
    SignalWeights& own = candidate.seen ? *gradient_.mutable_seen() : *gradient_.mutable_unseen();
    own.set_just_had(own.just_had() + share * signals.just_had);
    if (signals.in_request) own.set_in_request(own.in_request() + share);
    own.set_constant(own.constant() + share);

    const SignalWeights& weight = candidate.seen ? weights_.seen() : weights_.unseen();
    Evidence by_sum{.repeat = share * weight.repeat() / (1 + sums.repeat)};
    if (!candidate.seen) {
      by_sum.next = share * weight.next() / (1 + sums.next);
      by_sum.trending = share * weight.trending() / (1 + sums.trending);
    }
    gradient_.set_all_time(gradient_.all_time() + by_sum.trending * candidate.users);
    for (const auto& [value, column] : trial.CountsOf(candidate))
      by_column_[column] += by_sum.*ColumnWeights::SumOf(column) * value;
  }

  const BlendWeights& weights_;
  const ColumnWeights columns_;
  BlendWeights gradient_;
  std::vector<float> by_column_;
  std::array<Evidence, 2> by_field_;  // For the unseen and for the seen.
};

// One weight under Adam (Kingma and Ba 2015). A positive one moves by its logarithm.
struct AdamWeight {
  float Step(float weight, bool is_positive, double gradient, double prior, int step) {
    if (step == 1) start = weight;
    if (is_positive && weight == 0) return 0;
    if (is_positive) gradient *= weight;
    gradient += prior * (is_positive ? std::log(weight / start) : (weight - start) / 16);
    mean = std::lerp(mean, gradient, 0.1);
    square = std::lerp(square, gradient * gradient, std::max(0.01, 1.0 / step));
    const double move = kFirstRate * (1 - static_cast<double>(step) / kDescentSteps) * mean /
                        (std::sqrt(square) + 1e-12);
    return static_cast<float>(is_positive ? weight * std::exp(-move) : weight - move);
  }

  double start = 0;
  double mean = 0;
  double square = 0;
};

}  // namespace

double SoftmaxLoss(const Trial& trial, bool with_repeats, std::span<const float> scores,
                   std::vector<float>& shares) {
  shares.assign(scores.size(), 0);
  const auto takes_part = [&](size_t i) { return with_repeats || !trial.candidates[i].seen; };
  float highest = kUnlisted;
  float wanted = 0;
  double wanted_scores = 0;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (!takes_part(i)) continue;
    highest = std::max(highest, scores[i]);
    if (!trial.candidates[i].wanted) continue;
    ++wanted;
    wanted_scores += scores[i];
  }
  if (wanted == 0) return 0;
  float total = 0;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (takes_part(i))
      total += shares[i] = std::exp(scores[i] - highest + trial.candidates[i].log_mass);
  }
  for (size_t i = 0; i < scores.size(); ++i) {
    if (takes_part(i))
      shares[i] = shares[i] / total - (trial.candidates[i].wanted ? 1 / wanted : 0);
  }
  return highest + std::log(total) - wanted_scores / wanted;
}

void Descend(std::span<const Trial* const> trials, uint64_t seed, Open open,
             BlendWeights& weights) {
  if (open == Open::kAll) ScaleToTheCounts(trials, weights);
  const BlendWeights start = weights;
  const size_t trials_in_step = std::clamp<size_t>(trials.size() / 64, 3, 16);
  const double prior = static_cast<double>(trials_in_step) /
                       (kPriorDeviation * kPriorDeviation * static_cast<double>(trials.size()));
  std::mt19937_64 random(seed);
  std::vector<AdamWeight> states;
  for (int step = 1; step <= kDescentSteps; ++step) {
    WeightGradient sum(weights);
    for (size_t n = 0; n < trials_in_step; ++n) sum.Add(*trials[random() % trials.size()]);
    const std::vector<float> gradient = std::move(sum).Flatten();
    states.resize(gradient.size());
    size_t i = 0;
    ChangeEachWeight(weights, [&](float weight, bool is_positive) {
      const size_t place = i++;
      return states[place].Step(weight, is_positive, gradient[place], prior, step);
    });
    if (open == Open::kAll) continue;
    *weights.mutable_trending() = start.trending();
    weights.set_all_time(start.all_time());
    if (open == Open::kAllButTrends) continue;
    const SignalWeights seen = weights.seen();
    weights = start;
    *weights.mutable_seen() = seen;
  }
}

}  // namespace factord::engine
