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

// Draws items evenly from a table. One seed gives one sequence.
class ItemDraw {
 public:
  ItemDraw(const kvstore::IdIndex& items, uint64_t seed)
      : items_(items), counter_(kvstore::Mix(seed)) {}

  // `more` are items that the table is about to get. Nothing if it finds none.
  std::optional<kvstore::Id> Next(std::span<const kvstore::Id> more = {});

 private:
  const kvstore::IdIndex& items_;
  uint64_t counter_;
};

// How the gradient solver learns to rank: the events with the label 1, and for each the spec's
// number of its user's pairs with drawn items, with the label 0.
absl::StatusOr<Inputs> WithNegatives(const Learner& learner, const Inputs& events,
                                     const std::function<kvstore::Id(size_t event)>& draw);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_NEGATIVES_H_
