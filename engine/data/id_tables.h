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
  // Returns the row id of a user or an item, keeping its text in `keeper`. Returns nothing if that
  // text is too long for an id.
  std::optional<kvstore::Id> RowOf(kvstore::Id id, kvstore::IdKeeper& keeper) const;

  // Returns the user or the item that a row belongs to, if any. It borrows from the row's id.
  std::optional<kvstore::Id> OwnerOf(kvstore::Id row) const;

  std::string name;
  std::string input;   // The input that reads the table.
  std::string prefix;  // Starts each row's id, if the rows are features.
  int width = 0;
  bool optional = false;  // A model has it only if its Fit has made it.
};

// Finds the id tables of a model's default graph and of its buckets, the widest first. `side` is
// kUsers or kItems.
std::vector<IdTable> IdTablesIn(const v1::Graph& graph, const v1::ModelSpec& spec,
                                std::string_view side);

// Does the same for the values of a column: a category or a list of the spec's schema, an input of
// ids or bags, or the features "COLUMN=VALUE".
std::vector<IdTable> ColumnTablesIn(const v1::Graph& graph, const v1::ModelSpec& spec,
                                    const std::string& column);

// Returns a bag for each item, which holds the item's feature and its user's. `users` may also have
// one user for all items, or none.
absl::StatusOr<Bags> FeaturesOfPairs(std::span<const kvstore::Id> users,
                                     std::span<const kvstore::Id> items, kvstore::IdKeeper& keeper);

// Returns the first user, or item, of each bag that has one. They borrow from the bags' ids.
std::vector<kvstore::Id> IdsInFeatures(const Bags& bags, std::string_view side);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_ID_TABLES_H_
