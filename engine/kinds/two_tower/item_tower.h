// The item tower as a model serves it.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_ITEM_TOWER_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_ITEM_TOWER_H_

#include <span>

#include "engine/data/terms.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Adds to `batch` the vectors of items whose terms change. Each keeps what its id has learned. One
// that has only ever had details loses its row with them.
absl::Status ChangeItemTowers(const kvstore::ReadView& view, size_t factors,
                              std::span<const TermsChange> changes, kvstore::WriteBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_ITEM_TOWER_H_
