// The write that changes items' details.

#ifndef FACTORD_ENGINE_MODEL_ITEMS_H_
#define FACTORD_ENGINE_MODEL_ITEMS_H_

#include <absl/status/statusor.h>

#include <string_view>
#include <vector>

#include "engine/learner/learner.h"
#include "engine/model/model.h"
#include "factord/v1/model_service.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

using Items = google::protobuf::RepeatedPtrField<v1::Item>;

absl::Status CheckItems(const Items& items);

// Returns the blobs that items which have passed CheckItems make of the details `before`. They
// borrow the items' ids.
absl::StatusOr<std::vector<kvstore::Blob>> ChangedDetails(const kvstore::BlobTable& before,
                                                          const Items& items);

// Returns the blobs that give the details `before` those of `source`. Unless `whole`, an item that
// has none there keeps its own. `keeper` gets the text of their ids.
std::vector<kvstore::Blob> CopiedDetails(const kvstore::BlobTable& before,
                                         const kvstore::BlobTable& source, bool whole,
                                         kvstore::IdKeeper& keeper);

// Returns a copy of a model's details.
absl::StatusOr<kvstore::BlobTable> DetailsOf(const Model& model);

// These return the write of some items, or of another model's details, with all that the kind
// learns from it.
absl::StatusOr<kvstore::WriteBatch> PrepareUpdateItems(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const Items& items);
absl::StatusOr<kvstore::WriteBatch> PrepareCopyDetails(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const kvstore::BlobTable& source);

// Fills in how many of the items the model has learned from, and any near miss among the others.
absl::Status CountKnownItems(const Learner& learner, const kvstore::ReadView& view,
                             const Items& items, v1::UpdateItemsResponse& response);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_ITEMS_H_
