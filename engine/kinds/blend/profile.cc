#include "engine/kinds/blend/profile.h"

#include <algorithm>

namespace factord::engine {

namespace {

// Items of one time have no order, so they get their mean weight.
void ShareWithinBaskets(std::span<LatestItem> latest_items, size_t part) {
  for (auto first = latest_items.begin(), end = first; first != latest_items.end(); first = end) {
    float sum = 0;
    for (; end != latest_items.end() && end->time == first->time; ++end) sum += end->weights[part];
    if (first->time == kInRequest) continue;
    for (LatestItem& latest : std::span(first, end))
      latest.weights[part] = sum / static_cast<float>(end - first);
  }
}

}  // namespace

std::vector<LatestItem> LatestItemsOf(std::span<const Event> events, const BlendWeights& weights,
                                      std::string_view goal, const VisitClock& clock) {
  constexpr float kPower = 0.8F;
  std::vector<LatestItem> latest_items;
  kvstore::IdMap<bool> is_listed;
  is_listed.reserve(std::min(kMaxLatestItems, events.size()));
  for (size_t i = events.size();
       i-- > 0 && latest_items.size() < kMaxLatestItems && events[i].time != kUndated;) {
    const Event& event = events[i];
    if (std::exchange(is_listed[event.item], true)) continue;
    const NextParts parts = {std::pow(static_cast<float>(latest_items.size() + 1), -kPower),
                             clock.InSession(event.time), latest_items.empty() ? 1.0F : 0.0F};
    latest_items.push_back({event.item, ClassOf(weights, event.type, goal), event.time, parts});
  }
  for (size_t part = 0; part < kNextParts; ++part) {
    ShareWithinBaskets(latest_items, part);
    float sum = 0;
    for (const LatestItem& latest : latest_items) sum += latest.weights[part];
    for (LatestItem& latest : latest_items) latest.weights[part] /= std::max(sum, 1.0F);
  }
  return latest_items;
}

std::vector<float> RecentTasteOf(std::span<const LatestItem> latest_items, Situation situation,
                                 std::span<const float> rows, size_t width,
                                 std::span<const float> whitening) {
  std::vector<float> taste(width);
  for (size_t i = 0; i < latest_items.size(); ++i) {
    const float weight = latest_items[i].weights[situation == Situation::kBetweenSessions ? 0 : 1];
    for (size_t factor = 0; factor < width; ++factor)
      taste[factor] += weight * rows[i * width + factor];
  }
  for (size_t factor = 0; factor < std::min(width, whitening.size()); ++factor)
    taste[factor] *= whitening[factor];
  return taste;
}

std::vector<float> WhiteningOf(std::vector<float> squares, const storage::v1::FoldIn& problem) {
  const float penalty = problem.user().base() + problem.user().per_pair();
  for (float& square : squares) square = 1 / (problem.unseen_weight() * square + penalty);
  return squares;
}

}  // namespace factord::engine
