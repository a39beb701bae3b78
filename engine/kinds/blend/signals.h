// A blend's signals as it serves and learns.

#ifndef FACTORD_ENGINE_KINDS_BLEND_SIGNALS_H_
#define FACTORD_ENGINE_KINDS_BLEND_SIGNALS_H_

#include <absl/status/statusor.h>

#include <memory>
#include <span>
#include <string_view>

#include "engine/data/events.h"
#include "engine/kinds/blend/profile.h"
#include "engine/kinds/blend/transitions.h"
#include "engine/kinds/blend/trend.h"
#include "engine/kinds/two_tower/user_tower.h"
#include "engine/learner/learner.h"
#include "engine/search/term_index.h"

namespace factord::engine {

// The part of the Evidence that depends on the user's events.
struct OwnEvidence {
  float next = 0;  // Before the item's ChanceDiscount.
  float repeat = 0;
  float just_had = 0;
  bool in_request = false;
  bool seen = false;
};

// What a user's events say. It borrows from the Signals.
struct Profile {
  OwnEvidence Of(kvstore::Id item) const {
    const auto found = items.find(item);
    return found == items.end() ? OwnEvidence() : found->second;
  }

  const BlendWeights* weights = nullptr;
  kvstore::IdMap<OwnEvidence> items;  // Those that have any.
  std::vector<LatestItem> latest_items;

  // Each of these is empty if its signal has no weight.
  std::vector<float> recent_taste;
  TermProfile terms;
  std::vector<float> tower;
};

// What a score needs of an item's rows.
struct ItemRows {
  kvstore::Id id;
  float taste = 0;  // The mf's score for the user.
  std::span<const float> vector;
  std::span<const float> tower;  // Empty if the model has none.
  Trend trend;
};

// A blend's signals at one version, with any further events that they learn. It borrows the
// view, and the text of all ids.
class Signals {
 public:
  static absl::StatusOr<std::unique_ptr<Signals>> Open(const kvstore::ReadView& view,
                                                       const Learner& learner,
                                                       const Statistics& statistics);

  Signals(const kvstore::ReadView& view, const v1::ModelSpec& spec, const Statistics& statistics,
          SituatedWeights weights);

  const SituatedWeights& weights() const { return situated_; }
  bool has_towers() const { return tower_.has_value(); }

  // Returns the index of the items' terms, or null if no item has any.
  const TermIndex* terms() const { return terms_; }

  // Reads these users' events, which the methods below need.
  absl::Status LoadUsers(std::span<const kvstore::Id> users);

  // Returns the profile of a user, or of a visitor, who has just had the `recent` items. It marks
  // as seen only what these and the user's list of events show. Given `only`, it need be right for
  // those distinct items alone.
  absl::StatusOr<Profile> ProfileOf(std::optional<kvstore::Id> user,
                                    std::span<const kvstore::Id> recent,
                                    std::span<const kvstore::Id> only = {});

  // Returns the Evidence::Signals of a pair.
  Evidence SignalsOf(const Profile& profile, const OwnEvidence& own, const ItemRows& item) const;

  float ScoreOf(const Profile& profile, const OwnEvidence& own, const ItemRows& item) const {
    return Weigh(*profile.weights, SignalsOf(profile, own, item));
  }

  // Returns the score of a pair of which only these two are known.
  float ScoreOf(const BlendWeights& weights, float taste, const Trend& trend) const {
    return Weigh(
        weights,
        Evidence{.taste = taste, .trending = trend.Sum(weights_, clock_.visits())}.Signals());
  }

  // Returns what each of the profile's LatestForNext adds to OwnEvidence::next for an item.
  absl::StatusOr<std::vector<float>> LinksTo(const Profile& profile, kvstore::Id item) const;

  // Returns the item's count at the half-life that did best alone.
  float BestTrendOf(const Trend& trend) const {
    return trend.CountsAt(weights_, clock_.visits())[weights_.best_trend()];
  }

  // Reads all that these events will change, so that Learn seldom waits for a cluster.
  absl::Status LoadFor(std::span<const UserEvent> events);
  absl::Status Learn(const UserEvent& next, bool is_new_pair);

  // Takes a cancelled pair's share out of its item's trend. LoadFor must have had the pair.
  void TakeBack(kvstore::Id user, kvstore::Id item);

  // Returns the trend of an item that LoadFor has read, as it is now, or null.
  const Trend* ChangingTrend(kvstore::Id item) const;

  // Adds what it has learned to a write, but for the users' events.
  absl::Status Write(Statistics& statistics, kvstore::WriteBatch& batch) const;

 private:
  absl::StatusOr<std::vector<float>> WeightsOfLinks(const Profile& profile) const;
  absl::Status AddNext(std::span<const kvstore::Id> only, Profile& profile);
  absl::Status AddContentAndTower(std::optional<kvstore::Id> user, std::span<const Event> events,
                                  Profile& profile) const;

  const kvstore::ReadView& view_;
  const std::string_view goal_;
  const size_t factors_;
  const std::vector<float> whitening_;
  const SituatedWeights situated_;
  const BlendWeights& weights_ = situated_.main();  // For what the two share.
  VisitClock clock_;
  Transitions transitions_;
  const TermIndex* terms_ = nullptr;
  std::optional<UserTower> tower_;
  kvstore::IdMap<EventList> lists_;
  const kvstore::PairTable* history_ = nullptr;  // Of the same users, for those two.
  std::vector<kvstore::Id> changing_items_;
  kvstore::IdMap<Trend> trends_;  // Theirs.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_SIGNALS_H_
