#include "engine/data/user_items.h"

#include <algorithm>
#include <utility>

#include "kvstore/base/id_map.h"

namespace factord::engine {

UserItems UserItems::Of(std::span<const Event> events, size_t most) {
  UserItems items;
  kvstore::IdMap<bool> is_listed;
  for (size_t i = events.size();
       i-- > 0 && items.ids.size() < most && events[i].time != kUndated;) {
    if (!std::exchange(is_listed[events[i].item], true)) items.ids.push_back(events[i].item);
  }
  items.dated = items.ids.size();
  return items;
}

void UserItems::FillUp(std::vector<kvstore::Id> others, size_t most) {
  const auto end = others.begin() + static_cast<ptrdiff_t>(std::min(most, others.size()));
  std::ranges::partial_sort(others, end, {}, [](kvstore::Id id) { return id.Hash(0); });
  for (auto other = others.begin(); other != end && ids.size() < most; ++other) {
    if (std::ranges::count(ids, *other) == 0) ids.push_back(*other);
  }
}

void UserItems::FillUp(const kvstore::PairTable& history, std::optional<kvstore::Id> user,
                       size_t most) {
  const kvstore::Slot slot = user ? history.sources().Find(*user) : kvstore::kNoSlot;
  if (slot == kvstore::kNoSlot || ids.size() >= most) return;
  std::vector<kvstore::Id> others;
  for (const auto& [item, strength] : history.EdgesFrom(slot))
    others.push_back(history.targets().IdAt(item));
  FillUp(std::move(others), most);
}

std::vector<Event> WithRecent(std::span<const Event> events, std::span<const kvstore::Id> recent,
                              std::string_view type) {
  std::vector<Event> all(events.begin(), events.end());
  for (const kvstore::Id item : recent) all.push_back({kInRequest, item, type});
  return all;
}

}  // namespace factord::engine
