#include "engine/kinds/two_tower/sequences.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>

#include "engine/data/pair_matrix.h"
#include "engine/data/split.h"

namespace factord::engine {

Sequences::Sequences(std::span<const Example> pairs, const Timeline& timeline, size_t users,
                     double end) {
  const PairMatrix by_user = PairMatrix::ByUser(pairs, users);
  std::vector<uint32_t> dated;
  std::vector<bool> has_time;
  for (uint32_t user = 0; user < users; ++user) {
    const std::span<const PairMatrix::Entry> own = by_user.Row(user);
    dated.clear();
    has_time.assign(own.size(), false);
    for (const uint32_t place : timeline.PlacesOf(user)) {
      const Timeline::Entry& event = timeline.entries()[place];
      const auto pair = std::ranges::lower_bound(own, event.item, {}, &PairMatrix::Entry::column);
      if (event.time == kUndated || event.time >= end || pair == own.end() ||
          pair->column != event.item)
        continue;
      has_time[pair - own.begin()] = true;
      if (dated.empty() || dated.back() != event.item) dated.push_back(event.item);
    }
    starts_.push_back(items_.size());
    for (size_t i = 0; i < own.size(); ++i) {
      if (!has_time[i]) items_.push_back(own[i].column);
    }
    // Neighbouring ids are often alike, and would seem to go together.
    std::ranges::sort(std::span(items_).subspan(starts_.back()), {},
                      [user](uint32_t item) { return kvstore::Mix(kvstore::Mix(user) + item); });
    first_dated_.push_back(items_.size());
    items_.insert(items_.end(), dated.begin(), dated.end());
    users_.resize(items_.size(), user);
  }
  starts_.push_back(items_.size());
}

// Takes the dated items before the step `end`, and then undated ones from `first_undated` on, in a
// ring.
void Sequences::Collect(uint32_t user, size_t end, size_t first_undated, UserItems& items) const {
  constexpr size_t kMaxLookBack = 8 * PooledItems::kMaxDated;
  items.ids.clear();
  for (size_t step = end; step-- > first_dated_[user] && end - step <= kMaxLookBack &&
                          items.ids.size() < PooledItems::kMaxDated;) {
    const kvstore::Id item(int64_t{items_[step]});
    if (std::ranges::count(items.ids, item) == 0) items.ids.push_back(item);
  }
  items.dated = items.ids.size();
  if (items.dated == PooledItems::kMaxDated) return;
  const size_t undated = first_dated_[user] - starts_[user];
  for (size_t n = 0; n < undated && items.ids.size() < PooledItems::kMaxItems; ++n) {
    const size_t step = starts_[user] + (first_undated + n) % undated;
    if (step != end) items.ids.emplace_back(int64_t{items_[step]});
  }
}

void Sequences::ItemsBefore(size_t step, std::mt19937_64& random, UserItems& items) const {
  const uint32_t user = users_[step];
  Collect(user, step, first_dated_[user] == starts_[user] ? 0 : random() >> 1, items);
}

UserItems Sequences::LatestOf(uint32_t user) const {
  UserItems items;
  Collect(user, starts_[user + 1], 0, items);
  return items;
}

Split Sequences::HoldOutTheLast(std::span<const Example> pairs, size_t items, uint64_t seed) const {
  constexpr double kMaxUsers = 4000;
  const double share =
      std::min(MaxListsToValidate(items), kMaxUsers) / static_cast<double>(first_dated_.size());
  std::vector<std::optional<uint32_t>> last(first_dated_.size());
  absl::flat_hash_set<uint32_t> had;
  for (uint32_t user = 0; user < last.size(); ++user) {
    if (UniformDraw(kvstore::Mix(seed + user)) >= share) continue;
    had.clear();
    for (size_t step = starts_[user]; step < starts_[user + 1]; ++step) {
      if (had.insert(items_[step]).second && had.size() > 1) last[user] = items_[step];
    }
  }
  Split split;
  for (const Example& pair : pairs)
    (last[pair.first] == pair.second ? split.held_out : split.training).push_back(pair);
  return split;
}

}  // namespace factord::engine
