// What a blend reads from a user's events, both in a Fit and when it serves.

#ifndef FACTORD_ENGINE_KINDS_BLEND_PROFILE_H_
#define FACTORD_ENGINE_KINDS_BLEND_PROFILE_H_

#include <span>
#include <string_view>
#include <vector>

#include "engine/data/events.h"
#include "engine/data/user_items.h"
#include "engine/kinds/blend/clock.h"
#include "engine/kinds/blend/formula.h"

namespace factord::engine {

// So many of a user's items count for its recent taste, and for `content`.
inline constexpr size_t kMaxLatestItems = 128;

// Returns the situation of one who has these events. A session lasts until half an hour after its
// last.
inline Situation SituationOf(bool is_visitor, std::span<const Event> events,
                             const VisitClock& clock) {
  if (events.empty() || clock.InSession(events.back().time) < 0.5)
    return Situation::kBetweenSessions;
  return is_visitor ? Situation::kVisitor : Situation::kInSession;
}

// One of a user's latest items.
struct LatestItem {
  kvstore::Id item;
  size_t type = 0;  // Its class.
  double time = kUndated;
  NextParts
      weights{};  // By position, by session, and for the last item alone. Each sums to at most 1.
};

// Returns the user's latest distinct items, the latest first.
std::vector<LatestItem> LatestItemsOf(std::span<const Event> events, const BlendWeights& weights,
                                      std::string_view goal, const VisitClock& clock);

// Returns the items whose followers `next` scores.
inline std::span<const LatestItem> LatestForNext(std::span<const LatestItem> latest_items) {
  return latest_items.first(std::min<size_t>(latest_items.size(), 24));
}

// Returns the vector of a user who had only these items: their weighted mean, whitened. That
// is what ALS would solve, but for their effect on each other. `rows` has their
// vectors.
std::vector<float> RecentTasteOf(std::span<const LatestItem> latest_items, Situation situation,
                                 std::span<const float> rows, size_t width,
                                 std::span<const float> whitening);

// Returns that whitening from each factor's sum of squares over all items. ALS leaves the factors
// uncorrelated.
std::vector<float> WhiteningOf(std::vector<float> squares, const storage::v1::FoldIn& problem);

inline void AddSquares(std::span<const float> vector, std::span<float> squares) {
  for (size_t factor = 0; factor < squares.size(); ++factor)
    squares[factor] += vector[factor] * vector[factor];
}

// Says how far an event is part of its user's last visit, and that of the present session.
inline float JustHad(const Event& event, std::span<const Event> events, const VisitClock& clock) {
  return event.time == events.back().time ? clock.InSession(event.time) : 0;
}

// Returns what a transition is multiplied by for each of its items. One that has many users has
// many transitions by chance.
inline float ChanceDiscount(float users) { return 1 / std::sqrt(std::max(users, 1.0F)); }

// Returns the type that a request's `recent` items count as, which is the commonest.
inline std::string_view TypeOfRecent(const BlendWeights& weights) {
  return weights.types().empty() ? std::string_view() : weights.types(0);
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_PROFILE_H_
