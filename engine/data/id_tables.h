// Where a model keeps its users and items: under their ids, or as the features "user=ID" and
// "item=ID", which is what the command line calls them in the bags "features".

#ifndef FACTORD_ENGINE_DATA_ID_TABLES_H_
#define FACTORD_ENGINE_DATA_ID_TABLES_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/inputs.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The input that has a row's features.
inline constexpr const char* kFeatures = "features";

// A table with a row for each user, or for each item.
struct IdTable {
  // The row of a user or an item, with its text in `keeper`. Nothing if that is too long for an id.
  std::optional<kvstore::Id> RowOf(kvstore::Id id, kvstore::IdKeeper& keeper) const;

  // The user or the item of a row, if it is one's. It borrows from the row's id.
  std::optional<kvstore::Id> OwnerOf(kvstore::Id row) const;

  std::string name;
  std::string input;        // That reads it.
  std::string_view prefix;  // Of its rows' ids, if they are features.
  int width = 0;
};

// Finds those of a model's default graph and of its buckets, the widest first. `side` is kUsers or
// kItems.
std::vector<IdTable> IdTablesIn(const v1::Graph& graph, const v1::ModelSpec& spec,
                                std::string_view side);

// A bag for each item, with its features and its user's. There may be one user for all, or none.
absl::StatusOr<Bags> FeaturesOfPairs(std::span<const kvstore::Id> users,
                                     std::span<const kvstore::Id> items, kvstore::IdKeeper& keeper);

// The first user, or item, of each bag that has one. They borrow from the bags' ids.
std::vector<kvstore::Id> IdsInFeatures(const Bags& bags, std::string_view side);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_ID_TABLES_H_
