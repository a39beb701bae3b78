#include "engine/kinds/blend/signals.h"

#include <algorithm>

#include "engine/data/spec.h"
#include "engine/data/vectors.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/math/kernels.h"
#include "kvstore/update/assign.h"
#include "status/errors.h"

namespace factord::engine {

namespace {

std::vector<kvstore::Id> ItemsOf(std::span<const LatestItem> latest_items) {
  std::vector<kvstore::Id> items(latest_items.size());
  std::ranges::transform(latest_items, items.begin(), &LatestItem::item);
  return items;
}

float ProductOf(std::span<const float> user, std::span<const float> item) {
  float product = 0;
  if (!user.empty()) AddRowDots(user.size(), user, item, {&product, 1});
  return product;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Signals>> Signals::Open(const kvstore::ReadView& view,
                                                       const Learner& learner,
                                                       const Statistics& statistics) {
  ASSIGN_OR_RETURN(SituatedWeights weights, SituatedWeights::In(statistics));
  auto signals = std::make_unique<Signals>(view, learner.spec(), statistics, std::move(weights));
  if (signals->situated_.use_towers()) {
    ASSIGN_OR_RETURN(signals->tower_, UserTower::Read(view, signals->factors_));
  }
  if (view.sizes().described_items == 0) return signals;
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  TermIndex& terms = learner.item_caches().terms;
  terms.Follow(*details);
  if (terms.size() > 0) signals->terms_ = &terms;
  return signals;
}

Signals::Signals(const kvstore::ReadView& view, const v1::ModelSpec& spec,
                 const Statistics& statistics, SituatedWeights weights)
    : view_(view),
      goal_(GoalOf(spec)),
      factors_(spec.factors()),
      whitening_(statistics.whitening().begin(), statistics.whitening().end()),
      situated_(std::move(weights)),
      clock_(statistics.clock()),
      transitions_(view) {}

absl::Status Signals::LoadUsers(std::span<const kvstore::Id> users) {
  ASSIGN_OR_RETURN(lists_, EventList::Read(view_, users));
  if (terms_ != nullptr || has_towers()) {
    ASSIGN_OR_RETURN(history_, view_.LinksOf(kvstore::LinkSet::kHistory, users));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> Signals::WeightsOfLinks(const Profile& profile) const {
  const std::span<const LatestItem> latest_items = LatestForNext(profile.latest_items);
  ASSIGN_OR_RETURN(const std::vector<Trend> stored, ReadTrends(view_, ItemsOf(latest_items)));
  std::vector<float> weights;
  for (size_t i = 0; i < latest_items.size(); ++i) {
    const Trend* const changing = ChangingTrend(latest_items[i].item);
    weights.push_back(Mix(profile.weights->next(), latest_items[i].type, latest_items[i].weights) *
                      ChanceDiscount((changing == nullptr ? stored[i] : *changing).users()));
  }
  return weights;
}

absl::StatusOr<std::vector<float>> Signals::LinksTo(const Profile& profile,
                                                    kvstore::Id item) const {
  if (profile.weights->unseen().next() == 0) return std::vector<float>();
  ASSIGN_OR_RETURN(std::vector<float> links, WeightsOfLinks(profile));
  for (size_t i = 0; i < links.size(); ++i)
    links[i] *= transitions_.Find(profile.latest_items[i].item, item);
  return links;
}

absl::Status Signals::AddNext(std::span<const kvstore::Id> only, Profile& profile) {
  const std::vector<kvstore::Id> items = ItemsOf(LatestForNext(profile.latest_items));
  RETURN_IF_ERROR(transitions_.Load(items));
  ASSIGN_OR_RETURN(const std::vector<float> weights, WeightsOfLinks(profile));
  constexpr size_t kFewItems = 32;
  const bool looks_up = !only.empty() && only.size() <= kFewItems;
  if (!looks_up) profile.items.reserve(items.size() * 64);
  for (size_t i = 0; i < items.size(); ++i) {
    const float weight = weights[i];
    const auto add = [&](kvstore::Id item, float link) {
      profile.items[item].next += weight * link;
    };
    if (!looks_up) {
      transitions_.ForEachFrom(items[i], add);
      continue;
    }
    for (const kvstore::Id item : only) add(item, transitions_.Find(items[i], item));
  }
  return absl::OkStatus();
}

absl::Status Signals::AddContentAndTower(std::optional<kvstore::Id> user,
                                         std::span<const Event> events, Profile& profile) const {
  if (terms_ != nullptr) {
    UserItems items{ItemsOf(profile.latest_items), profile.latest_items.size()};
    items.FillUp(*history_, user, kMaxLatestItems);
    profile.terms = terms_->ProfileOf(items.ids, items.dated);
  }
  if (tower_) {
    ASSIGN_OR_RETURN(profile.tower,
                     tower_->VectorOf(PooledItems::Of(events, *history_, user), view_));
  }
  return absl::OkStatus();
}

absl::StatusOr<Profile> Signals::ProfileOf(std::optional<kvstore::Id> user,
                                           std::span<const kvstore::Id> recent,
                                           std::span<const kvstore::Id> only) {
  const std::vector<Event> events = WithRecent(
      user ? lists_.at(*user).events() : std::span<const Event>(), recent, TypeOfRecent(weights_));
  const Situation situation = SituationOf(/*is_visitor=*/!user, events, clock_);
  const BlendWeights& weights = situated_[situation];
  Profile profile{.weights = &weights,
                  .latest_items = LatestItemsOf(events, weights, goal_, clock_)};
  const std::span<const LatestItem> latest_items = profile.latest_items;
  if (weights.unseen().next() > 0) RETURN_IF_ERROR(AddNext(only, profile));
  RETURN_IF_ERROR(AddContentAndTower(user, events, profile));
  if (!latest_items.empty() &&
      weights.unseen().recent_taste() + weights.seen().recent_taste() > 0) {
    ASSIGN_OR_RETURN(const std::vector<float> rows,
                     ReadVectors(view_, kItemWeight, ItemsOf(latest_items), factors_));
    profile.recent_taste = RecentTasteOf(latest_items, situation, rows, factors_, whitening_);
  }
  const bool uses_repeat = weights.unseen().repeat() + weights.seen().repeat() > 0;
  for (const Event& event : events) {
    OwnEvidence& own = profile.items[event.item];
    own.seen = own.seen || event.Reaches(goal_);
    own.just_had = std::max(own.just_had, JustHad(event, events, clock_));
    own.in_request = event.time == kInRequest;
    if (!uses_repeat) continue;
    own.repeat += Mix(weights.repeat(), ClassOf(weights_, event.type, goal_),
                      RepeatFades(weights_, clock_.AgeOf(event.time)));
  }
  return profile;
}

Evidence Signals::SignalsOf(const Profile& profile, const OwnEvidence& own,
                            const ItemRows& item) const {
  const float content = profile.terms.empty() ? 0 : profile.terms.Match(terms_->TermsOf(item.id));
  return Evidence{.taste = item.taste,
                  .recent_taste = ProductOf(profile.recent_taste, item.vector),
                  .next = own.next == 0 ? 0 : own.next * ChanceDiscount(item.trend.users()),
                  .trending = item.trend.Sum(weights_, clock_.visits()),
                  .repeat = own.repeat,
                  .just_had = own.just_had,
                  .in_request = own.in_request,
                  .seen = own.seen,
                  .content = content,
                  .new_content = content * Newness(item.trend.users()),
                  .towers = ProductOf(profile.tower, item.tower)}
      .Signals();
}

absl::Status Signals::LoadFor(std::span<const UserEvent> events) {
  std::vector<kvstore::Id> users;
  for (const auto& [user, event] : events) {
    users.push_back(user);
    if (trends_.try_emplace(event.item).second) changing_items_.push_back(event.item);
  }
  RETURN_IF_ERROR(LoadUsers(users));
  ASSIGN_OR_RETURN(const std::vector<Trend> trends, ReadTrends(view_, changing_items_));
  for (size_t i = 0; i < trends.size(); ++i) trends_[changing_items_[i]] = trends[i];
  if (!situated_.use_next()) return absl::OkStatus();

  std::vector<kvstore::Id> linked = changing_items_;
  for (const auto& [user, list] : lists_)
    std::ranges::copy(ItemsBefore(list.events()), std::back_inserter(linked));
  return transitions_.Load(linked);
}

absl::Status Signals::Learn(const UserEvent& next, bool is_new_pair) {
  const auto& [user, event] = next;
  EventList& list = lists_.at(user);
  const size_t type = ClassOf(weights_, event.type, goal_);
  double before = kUndated;
  for (size_t i = list.events().size(); i-- > 0 && before == kUndated;) {
    const Event& other = list.events()[i];
    if (other.item == event.item && ClassOf(weights_, other.type, goal_) == type)
      before = other.time;
  }
  clock_.Count(user.Hash(0), event.time, before);
  Trend& trend = trends_.at(event.item);
  trend.Add(weights_, clock_.visits(), TrendGain(weights_, clock_, event.time, before),
            weights_.trending().by_type(type));
  if (is_new_pair) trend.AddUsers(1);
  if (situated_.use_next()) RETURN_IF_ERROR(transitions_.Learn(list.UpTo(event.time), event));
  list.Add(event);
  return absl::OkStatus();
}

void Signals::TakeBack(kvstore::Id user, kvstore::Id item) {
  Trend& trend = trends_.at(item);
  trend.AddUsers(-1);
  std::vector<double> latest(weights_.types_size() + 1, kUndated);  // By class.
  for (const Event& event : lists_.at(user).events()) {
    if (event.item != item) continue;
    const size_t type = ClassOf(weights_, event.type, goal_);
    const TrendParts gain =
        TrendGain(weights_, clock_, event.time, std::exchange(latest[type], event.time));
    trend.Add(weights_, clock_.visits(), gain, -weights_.trending().by_type(type));
  }
}

const Trend* Signals::ChangingTrend(kvstore::Id item) const {
  const auto found = trends_.find(item);
  return found == trends_.end() ? nullptr : &found->second;
}

absl::Status Signals::Write(Statistics& statistics, kvstore::WriteBatch& batch) const {
  if (changing_items_.empty()) return absl::OkStatus();
  *statistics.mutable_clock() = clock_.state();
  transitions_.Write(batch);
  std::vector<float> values;
  for (const kvstore::Id item : changing_items_) trends_.at(item).AppendRow(values);
  const kvstore::TableRows rows{kItemTrend, changing_items_, values};
  ASSIGN_OR_RETURN(kvstore::WriteBatch assigned, kvstore::PrepareAssign(view_, {&rows, 1}));
  batch.rows.push_back(std::move(assigned.rows.front()));
  return absl::OkStatus();
}

}  // namespace factord::engine
