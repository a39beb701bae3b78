// The rows by which a blend lists an item that has only details.

#ifndef FACTORD_ENGINE_KINDS_BLEND_NEW_ITEMS_H_
#define FACTORD_ENGINE_KINDS_BLEND_NEW_ITEMS_H_

#include <span>

#include "engine/data/terms.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Adds to `batch` a vector of zeros for each item. Its first event then solves it as any new item.
absl::Status ListWithoutTaste(const kvstore::ReadView& view, std::span<const kvstore::Id> items,
                              kvstore::WriteBatch& batch);

// Adds to `batch` such a vector for each item that gets terms and has none, and takes it from each
// that loses them and has no users. Any towers follow too. The changes count towards a refit.
absl::Status FollowTerms(const kvstore::ReadView& view, size_t factors,
                         std::span<const TermsChange> changes, kvstore::WriteBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_NEW_ITEMS_H_
