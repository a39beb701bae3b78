// The choice of a blend's weights.

#ifndef FACTORD_ENGINE_KINDS_BLEND_TUNING_H_
#define FACTORD_ENGINE_KINDS_BLEND_TUNING_H_

#include <span>
#include <vector>

#include "engine/kinds/blend/trials.h"

namespace factord::engine {

// Returns the weights that do best on the trials, beginning with the default ones. It fills in the
// trials' signals.
SituatedWeights TuneWeights(std::span<Trial> trials, uint64_t seed, const BlendWeights& defaults);

// How lists did on the same trials with one set of weights, against another.
struct Gain {
  double ndcg = 0;
  double other_ndcg = 0;
  bool is_real = false;  // It is beyond noise, and lists with repeats are no worse.
};

// How weights did on the trials, whose signals they have just filled in.
class TrialOutcomes {
 public:
  TrialOutcomes(std::span<const Trial> trials, const SituatedWeights& weights);

  Gain GainOver(const TrialOutcomes& other) const;

 private:
  // For each live trial.
  std::vector<double> ndcgs_;
  std::vector<double> ndcgs_with_repeats_;
  std::vector<double> log_likelihoods_;
  double judged_ = 0;  // Those that want an unseen item.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_TUNING_H_
