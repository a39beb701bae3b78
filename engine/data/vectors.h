// Rows of a table as plain vectors.

#ifndef FACTORD_ENGINE_DATA_VECTORS_H_
#define FACTORD_ENGINE_DATA_VECTORS_H_

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "kvstore/table/read_view.h"
#include "status/errors.h"

namespace factord::engine {

// Reads a vector for each id. An unknown one has zeros, whatever the table's initializer.
inline absl::StatusOr<std::vector<float>> ReadVectors(const kvstore::ReadView& view,
                                                      std::string_view table,
                                                      std::span<const kvstore::Id> ids,
                                                      size_t width) {
  std::vector<float> rows(ids.size() * width);
  ASSIGN_OR_RETURN(const auto absent, view.ReadWeights(table, ids, rows));
  for (const uint32_t i : absent) std::fill_n(&rows[i * width], width, 0);
  return rows;
}

// Returns the ids from 0 up to `count`, which a dense layer's rows have, and a Fit's own tables.
inline std::vector<kvstore::Id> PlacesAsIds(size_t count) {
  std::vector<kvstore::Id> ids;
  ids.reserve(count);
  while (ids.size() < count) ids.emplace_back(std::ssize(ids));
  return ids;
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_VECTORS_H_
