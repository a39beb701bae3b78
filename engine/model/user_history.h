// What a model's history says of its users.

#ifndef FACTORD_ENGINE_MODEL_USER_HISTORY_H_
#define FACTORD_ENGINE_MODEL_USER_HISTORY_H_

#include <span>
#include <vector>

#include "engine/model/model.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Returns a user's pairs with their events, in order of the items' ids as text.
absl::StatusOr<std::vector<v1::HistoryEntry>> HistoryOf(const Learner& learner,
                                                        const kvstore::ReadView& view,
                                                        kvstore::Id user);

// The users that a model knows at one moment, in order of id.
class KnownUsers {
 public:
  explicit KnownUsers(kvstore::MemoryBudget& memory) : memory_(memory) {}

  // Reads them while writes go on. A model that has no row for a user is copied through a file in
  // `scratch`.
  absl::Status Read(const Model& model, const kvstore::Path& scratch);

  std::span<const kvstore::Id> ids() const { return ids_; }

 private:
  absl::Status ReadTable(kvstore::Store& store, const IdTable& table);
  absl::Status ReadHistory(kvstore::Store& store, const kvstore::Path& scratch);
  absl::Status Charge() {
    return memory_.RaiseTo(index_.bytes() + index_.size() * sizeof(kvstore::Id));
  }

  kvstore::MemoryCharge memory_;
  kvstore::IdIndex index_;
  std::vector<kvstore::Id> ids_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_USER_HISTORY_H_
