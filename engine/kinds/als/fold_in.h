// Fold-in: how an mf with the solver ALS learns between two Fits.

#ifndef FACTORD_ENGINE_KINDS_ALS_FOLD_IN_H_
#define FACTORD_ENGINE_KINDS_ALS_FOLD_IN_H_

#include <absl/status/status.h>

#include <span>

#include "engine/data/statistics.h"
#include "engine/kinds/dot_product/dot_product.h"
#include "engine/kinds/dot_product/event_judge.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// A user with more pairs than this is solved from a uniform sample of about this many.
inline constexpr size_t kMaxPairsOfUser = 2048;

// An item that is new since the last Fit is solved again until it has this many users. It then
// takes as many more, but only users who have other items, since only those say what it is like.
inline constexpr size_t kMaxPairsOfNewItem = 64;

// Returns the most events that one Train may have, since other writes wait while rows are solved.
size_t MaxEventsToFoldIn(const v1::ModelSpec& spec);

// Adds to `batch` the events' history, and the rows of their users and of their new items. The
// events are evaluated and learned in turn, so the result is that of sending them one by one. It
// counts the new pairs in the statistics. `mean` is the model's mean once the batch is applied.
// `judge` was opened without the events of negative strength.
absl::Status FoldIn(const DotProduct& product, const kvstore::ReadView& view,
                    std::span<const kvstore::Link> events, float mean, EventJudge& judge,
                    Statistics& statistics, kvstore::WriteBatch& batch);

// Solves again each user who loses pairs by `batch`, or deletes one who loses them all. Users whom
// the history does not explain stay as they are.
absl::Status FoldOutOfUsers(const DotProduct& product, const kvstore::ReadView& view,
                            kvstore::WriteBatch& batch);

// Does the same for the items that are new since the last Fit.
absl::Status FoldOutOfItems(const DotProduct& product, const kvstore::ReadView& view,
                            kvstore::WriteBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_ALS_FOLD_IN_H_
