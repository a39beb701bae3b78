// The write that changes items' details.

#ifndef FACTORD_ENGINE_MODEL_ITEMS_H_
#define FACTORD_ENGINE_MODEL_ITEMS_H_

#include <absl/status/statusor.h>

#include <string_view>

#include "engine/learner/learner.h"
#include "factord/v1/model_service.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

using Items = google::protobuf::RepeatedPtrField<v1::Item>;

absl::Status CheckItems(const Items& items);

// Returns the write for items that have passed CheckItems. The batch borrows their ids.
absl::StatusOr<kvstore::WriteBatch> PrepareUpdateItems(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const Items& items);

// Fills in how many of the items the model has a row for, and any near miss among the others.
absl::Status CountKnownItems(const Learner& learner, const kvstore::ReadView& view,
                             const Items& items, v1::UpdateItemsResponse& response);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_ITEMS_H_
