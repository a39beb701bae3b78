// Negative sampling, by which the gradient solver learns to rank.

#ifndef FACTORD_ENGINE_GRADIENT_NEGATIVES_H_
#define FACTORD_ENGINE_GRADIENT_NEGATIVES_H_

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <span>

#include "engine/graph/inputs.h"
#include "engine/learner/learner.h"
#include "kvstore/table/table.h"

namespace factord::engine {

// Samples items uniformly from a table. One seed gives one sequence.
class ItemSampler {
 public:
  ItemSampler(const kvstore::IdIndex& items, uint64_t seed)
      : items_(items), counter_(kvstore::Mix(seed)) {}

  // Returns the next item, or nothing if it finds none. `more` are items that the table is about to
  // get.
  std::optional<kvstore::Id> Next(std::span<const kvstore::Id> more = {});

 private:
  const kvstore::IdIndex& items_;
  uint64_t counter_;
};

// Returns the events with the label 1, each followed by the spec's number of negatives with the
// label 0. A negative pairs the event's user with an item from `draw`.
absl::StatusOr<Inputs> WithNegatives(const Learner& learner, const Inputs& events,
                                     const std::function<kvstore::Id(size_t event)>& draw);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_NEGATIVES_H_
