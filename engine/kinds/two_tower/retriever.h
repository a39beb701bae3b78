// Exact top-K for a two_tower.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_RETRIEVER_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_RETRIEVER_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/kinds/two_tower/user_tower.h"
#include "engine/search/retriever.h"

namespace factord::engine {

// Makes users' vectors from their histories. It borrows the view.
class TowerQueries {
 public:
  static absl::StatusOr<TowerQueries> Open(const kvstore::ReadView& view, size_t factors);

  // Returns each user's query, or one visitor's if there are no users. The `recent` items count as
  // their newest events.
  absl::StatusOr<std::vector<Query>> Of(std::span<const kvstore::Id> users,
                                        std::span<const kvstore::Id> recent) const;

 private:
  const kvstore::ReadView* view_ = nullptr;
  UserTower tower_;
};

absl::StatusOr<std::unique_ptr<Retriever>> OpenTowerRetriever(const kvstore::ReadView& view,
                                                              size_t factors);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_RETRIEVER_H_
