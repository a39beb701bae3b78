#include "engine/kinds/blend/holdout.h"
#include "engine/data/split.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>

namespace factord::engine {
namespace {

// Returns the dated events' times, but for those that only repeat their user's last item.
std::vector<double> TimesThatCount(const Timeline& timeline, size_t users) {
  std::vector<uint32_t> last_items(users, std::numeric_limits<uint32_t>::max());
  std::vector<double> times;
  for (const Timeline::Entry& entry : timeline.dated()) {
    if (std::exchange(last_items[entry.user], entry.item) != entry.item)
      times.push_back(entry.time);
  }
  return times;
}

std::optional<double> ChooseTime(std::span<const double> times, size_t pairs) {
  constexpr size_t kEnough = 2000;
  constexpr size_t kMaxEvents = 50'000;
  constexpr size_t kMinEvents = 50;
  const size_t count = times.size();
  // A few dated events beside many undated pairs may be those of one promotion.
  if (count < std::max(kMinRowsToSplit, std::min(2 * kEnough, pairs / 5))) return std::nullopt;
  const size_t wanted = std::min(
      {std::max(std::max(count, pairs) / 10, std::min(kEnough, count / 3)), count / 2, kMaxEvents});
  const auto [first, end] = std::equal_range(times.begin(), times.end(), times[count - wanted]);
  for (const auto start : {first, end}) {
    const size_t held = times.end() - start;
    if (held >= kMinEvents && held <= count * 2 / 3) return *start;
  }
  return std::nullopt;
}

bool IsGoal(const FitContext& context, const Example& pair) {
  return context.goals.Find(context.pairs->users()[pair.first], context.pairs->items()[pair.second])
      .has_value();
}

// What a pair's events were, before the held-out time and in all.
struct PairEvents {
  float before = 0;
  float all = 0;
  bool reached_before = false;
  bool reached = false;
};

void SplitByTime(const FitContext& context, std::span<const Example> pairs, std::string_view goal,
                 Holdout& holdout) {
  const Timeline& timeline = *context.events;
  absl::flat_hash_map<uint32_t, PairEvents> items;
  for (size_t i = 0; i < pairs.size(); ++i) {
    Example pair = pairs[i];
    if (i == 0 || pair.first != pairs[i - 1].first) {
      items.clear();
      for (const uint32_t place : timeline.PlacesOf(pair.first)) {
        const Timeline::Entry& entry = timeline.entries()[place];
        const bool reaches = Event{.type = timeline.types()[entry.type]}.Reaches(goal);
        PairEvents& events = items[entry.item];
        ++events.all;
        events.reached = events.reached || reaches;
        if (entry.time < holdout.time)
          events = {events.all, events.all, events.reached, events.reached};
      }
    }
    const PairEvents events = items[pair.second];
    if (events.all > 0 && events.before == 0) {
      holdout.later.push_back(pair);
      continue;
    }
    if (events.all > 0) pair.label *= events.before / events.all;
    holdout.known.push_back(pair);
    if (goal.empty() || events.reached_before || (!events.reached && IsGoal(context, pair)))
      holdout.seen.push_back(pair);
  }
}

bool ByUserAndItem(const Example& a, const Example& b) {
  return std::pair(a.first, a.second) < std::pair(b.first, b.second);
}

// Taste is to foretell the later pairs of known users and items, so the `known` pairs are split
// again, at an `earlier` time. Where that leaves few such pairs, as with news, it is done at
// random.
Split SplitForTaste(std::span<const Example> known, const Holdout& earlier, const PairRows& rows,
                    uint64_t seed) {
  std::vector<bool> users(rows.users().size());
  std::vector<bool> items(rows.items().size());
  for (const Example& pair : earlier.known) users[pair.first] = items[pair.second] = true;
  std::vector<Example> later;
  std::ranges::set_intersection(known, earlier.later, std::back_inserter(later), ByUserAndItem);
  Split split;
  double judged = 0;
  for (const Example& pair : later) {
    if (!users[pair.first] || !items[pair.second]) continue;
    if (split.held_out.empty() || split.held_out.back().first != pair.first) ++judged;
    split.held_out.push_back(pair);
  }
  if (split.held_out.size() < std::max(kMinRowsToSplit, later.size() / 4))
    return SplitForRanking(known, items.size(), seed);
  std::erase_if(split.held_out, [&](const Example& pair) {
    return UniformDraw(kvstore::Mix(seed + pair.first)) * judged >= MaxListsByTime(items.size());
  });
  split.training = earlier.known;
  return split;
}

}  // namespace

Holdout HoldOut(const FitContext& context, std::string_view goal, uint64_t seed) {
  const PairRows& rows = *context.pairs;
  const std::vector<Example> pairs = rows.Examples();
  if (pairs.size() < kMinRowsToSplit) return {};
  std::vector<double> times = TimesThatCount(*context.events, rows.users().size());
  if (const auto time = ChooseTime(times, pairs.size())) {
    Holdout holdout{.time = *time};
    SplitByTime(context, pairs, goal, holdout);
    times.erase(std::ranges::lower_bound(times, *time), times.end());
    Holdout earlier{.time = ChooseTime(times, holdout.known.size()).value_or(*time)};
    SplitByTime(context, pairs, goal, earlier);
    holdout.for_taste = SplitForTaste(holdout.known, earlier, rows, seed);
    return holdout;
  }
  if (goal.empty()) {
    const Split split = SplitForRanking(pairs, rows.items().size(), seed);
    return {.known = split.training,
            .seen = split.training,
            .later = split.held_out,
            .for_taste = split};
  }
  std::vector<Example> reached;
  std::vector<Example> others;
  for (const Example& pair : pairs) (IsGoal(context, pair) ? reached : others).push_back(pair);
  Split split = SplitForRanking(reached, rows.items().size(), seed);
  Holdout holdout{.seen = split.training, .later = split.held_out};
  std::ranges::merge(split.training, others, std::back_inserter(holdout.known), ByUserAndItem);
  holdout.for_taste = {holdout.known, holdout.later};
  return holdout;
}

}  // namespace factord::engine
