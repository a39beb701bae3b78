#ifndef FACTORD_ENGINE_EVAL_RANK_VALIDATOR_H_
#define FACTORD_ENGINE_EVAL_RANK_VALIDATOR_H_

#include <span>
#include <vector>

#include "engine/data/pair_matrix.h"
#include "engine/data/split.h"
#include "engine/math/algebra.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// Measures the nDCG@10 of held-out pairs, beside that of the most popular items. A user's list is
// drawn from all items but those of their training pairs.
class RankValidator {
 public:
  // The split must hold some pairs out.
  RankValidator(const Split& split, size_t users, size_t items, size_t threads);

  // The users that have held-out pairs.
  std::span<const uint32_t> judged() const { return judged_; }

  // A score is a dot product plus the item's bias. `users` has a row for each judged one.
  v1::Validation Judge(const Factors& users, const Factors& items,
                       std::span<const float> biases) const;

 private:
  // One for each judged user.
  std::vector<double> Ndcgs(const Factors& users, const Factors& items,
                            std::span<const float> biases) const;
  double NdcgOf(uint32_t user, std::span<float> scores, std::span<const float> biases) const;

  size_t threads_;
  PairMatrix held_out_;
  PairMatrix seen_;  // Of the judged users alone.
  std::vector<uint32_t> judged_;
  std::vector<double> baselines_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EVAL_RANK_VALIDATOR_H_
