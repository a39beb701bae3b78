// The items that stand for a user, in signals that need no row for it.

#ifndef FACTORD_ENGINE_DATA_USER_ITEMS_H_
#define FACTORD_ENGINE_DATA_USER_ITEMS_H_

#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/data/events.h"
#include "kvstore/table/pair_table.h"

namespace factord::engine {

// The time of a request's `recent` items.
inline constexpr double kInRequest = std::numeric_limits<double>::infinity();

// A user's latest distinct items, the latest first, and then some of those that have no time. It
// borrows the text of its ids.
struct UserItems {
  // Takes up to `most` from the dated events, which are in order of time.
  static UserItems Of(std::span<const Event> events, size_t most);

  // Adds those of `others` that it lacks, up to `most` in all. Their ids alone decide which.
  void FillUp(std::vector<kvstore::Id> others, size_t most);
  void FillUp(const kvstore::PairTable& history, std::optional<kvstore::Id> user, size_t most);

  std::vector<kvstore::Id> ids;
  size_t dated = 0;  // So many of the first.
};

// Returns the events with a request's `recent` items after them, which get this type.
std::vector<Event> WithRecent(std::span<const Event> events, std::span<const kvstore::Id> recent,
                              std::string_view type = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_USER_ITEMS_H_
