// Why a blend lists an item.

#ifndef FACTORD_ENGINE_KINDS_BLEND_REASONS_H_
#define FACTORD_ENGINE_KINDS_BLEND_REASONS_H_

#include "engine/kinds/blend/signals.h"
#include "engine/search/retriever.h"

namespace factord::engine {

// Returns what each signal adds to a pair's score, and shares that out among the user's `items`,
// which begin with its latest:
// `next` by their transitions, `content` by their terms, and the vectors' signals by how far their
// vectors point the same way.
absl::StatusOr<Reasons> ReasonsFor(const Signals& signals, const kvstore::ReadView& view,
                                   const Profile& profile, std::span<const kvstore::Id> items,
                                   const ItemRows& item);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_REASONS_H_
