#include "engine/kinds/blend/replay.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <map>
#include <random>

#include "engine/data/spec.h"
#include "engine/data/vectors.h"
#include "engine/kinds/blend/profile.h"
#include "engine/kinds/blend/trial_maker.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using Entries = std::span<const Timeline::Entry>;

std::vector<uint32_t> SortedItems(std::vector<uint32_t> items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items;
}

class HoldoutReplay {
 public:
  HoldoutReplay(const FitContext& context, const v1::ModelSpec& spec, const Holdout& holdout,
                const BlendWeights& weights, KnownSignals known, TrendCounts& trends,
                absl::FunctionRef<absl::Status(Trial)> keep)
      : context_(context),
        timeline_(*context.events),
        holdout_(holdout),
        weights_(weights),
        goal_(GoalOf(spec)),
        trends_(trends),
        keep_(keep),
        random_(spec.seed()),
        seen_(PairMatrix::ByUser(holdout.seen, context.pairs->users().size())),
        maker_({known.taste, trends, transitions_, weights, goal_, known.items, known.towers},
               holdout.known, spec.seed()) {}

  absl::Status JudgeRandomPairs() {
    std::map<uint32_t, std::vector<uint32_t>> wanted;
    for (const Example& pair : holdout_.later) wanted[pair.first].push_back(pair.second);
    std::vector<uint32_t> users;
    users.reserve(wanted.size());
    for (const auto& [user, items] : wanted) users.push_back(user);
    maker_.Expect(users, seen_);
    for (const auto& [user, items] : wanted) {
      const std::vector<uint32_t> seen = SeenAtFirst(user);
      RETURN_IF_ERROR(Keep(Trial::Sort::kLive, {user, StepsToTheGoal(user), seen}, items));
      // The same user as a visitor, who shows a few of its items.
      constexpr size_t kMaxVisitors = 1500;
      constexpr size_t kMaxShown = 10;
      if (random_() % wanted.size() < kMaxVisitors)
        RETURN_IF_ERROR(
            KeepWithRecent({.seen = seen}, Sample(seen, 1 + random_() % kMaxShown), items));
    }
    return absl::OkStatus();
  }

  absl::Status JudgeVisits(Entries held_out) {
    const size_t items = context_.pairs->items().size();
    past_.set_links(CountTransitions(timeline_, holdout_.time, context_.pairs->users().size(),
                                     PlacesAsIds(items)),
                    kvstore::LinkSet::kTransitions);
    for (const Example& pair : holdout_.later) unmet_pairs_.emplace(pair.first, pair.second);
    const auto count = static_cast<size_t>(MaxListsByTime(items));
    const std::vector<Entries> visits = Sample(VisitsIn(held_out), count);
    const auto frozen = Sample(WantedByKnownUsers(held_out), count / 3);
    std::vector<uint32_t> users;
    users.reserve(visits.size() + frozen.size());
    for (const Entries visit : visits) users.push_back(visit.front().user);
    for (const auto& [user, wanted] : frozen) users.push_back(user);
    maker_.Expect(users, seen_);

    for (const auto& [user, wanted] : frozen)
      RETURN_IF_ERROR(Keep(Trial::Sort::kFrozen, SubjectOf(user), wanted));
    constexpr size_t kMaxBaskets = 800;
    const size_t baskets =
        std::ranges::count_if(visits, [](Entries visit) { return visit.size() > 1; });
    const Timeline::Entry* next = held_out.data();
    for (const Entries visit : visits) {
      for (; next < visit.data(); ++next) RETURN_IF_ERROR(Learn(*next));
      RETURN_IF_ERROR(Judge(visit, /*cuts_basket=*/random_() % (baskets + 1) < kMaxBaskets));
    }
    return absl::OkStatus();
  }

 private:
  struct User {
    EventList list;
    std::vector<uint32_t> seen;
  };

  Event EventOf(const Timeline::Entry& entry) const {
    return {entry.time, kvstore::Id(int64_t{entry.item}), timeline_.types()[entry.type]};
  }

  template <typename Element>
  std::vector<Element> Sample(std::vector<Element> all, size_t count) {
    std::vector<Element> some;
    for (size_t i = 0; i < all.size(); ++i) {
      if (random_() % (all.size() - i) < count - some.size()) some.push_back(std::move(all[i]));
    }
    return some;
  }

  std::vector<uint32_t> WantedIn(Entries entries) const {
    std::vector<uint32_t> items;
    for (const Timeline::Entry& entry : entries) {
      if (EventOf(entry).Reaches(goal_)) items.push_back(entry.item);
    }
    return SortedItems(std::move(items));
  }

  // Returns the visits that reach the goal. One user has a bounded share, and its repeats of one
  // event have less.
  std::vector<Entries> VisitsIn(Entries held_out) const {
    constexpr size_t kMaxVisitsOfUser = 200;
    constexpr size_t kMaxVisitsOfPair = 8;
    absl::flat_hash_map<uint32_t, size_t> of_user;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, size_t> of_pair;
    std::vector<Entries> visits;
    for (auto first = held_out.begin(), end = first; first != held_out.end(); first = end) {
      while (end != held_out.end() && end->user == first->user && end->time == first->time) ++end;
      const std::vector<uint32_t> wanted = WantedIn({first, end});
      if (wanted.empty() ||
          (wanted.size() == 1 && ++of_pair[{first->user, wanted[0]}] > kMaxVisitsOfPair))
        continue;
      if (++of_user[first->user] <= kMaxVisitsOfUser) visits.emplace_back(first, end);
    }
    return visits;
  }

  std::vector<std::pair<uint32_t, std::vector<uint32_t>>> WantedByKnownUsers(
      Entries held_out) const {
    std::map<uint32_t, std::vector<uint32_t>> wanted;
    for (const Timeline::Entry& entry : held_out) {
      const bool is_known =
          std::ranges::binary_search(holdout_.known, entry.user, {}, &Example::first);
      if (is_known && EventOf(entry).Reaches(goal_)) wanted[entry.user].push_back(entry.item);
    }
    for (auto& [user, items] : wanted) items = SortedItems(std::move(items));
    return {wanted.begin(), wanted.end()};
  }

  std::vector<uint32_t> SeenAtFirst(uint32_t user) const {
    std::vector<uint32_t> items;
    for (const PairMatrix::Entry& pair : seen_.Row(user)) items.push_back(pair.column);
    return items;
  }

  // Returns the user's events that fall short of the goal, without their times.
  std::vector<Event> StepsToTheGoal(uint32_t user) const {
    std::vector<Event> events;
    for (const uint32_t place : timeline_.PlacesOf(user)) {
      const Event event = EventOf(timeline_.entries()[place]);
      if (!event.Reaches(goal_) && events.size() < EventList::kMaxEvents)
        events.push_back({kUndated, event.item, event.type});
    }
    return events;
  }

  User& UserAt(uint32_t place) {
    const auto [user, is_new] = users_.try_emplace(place);
    if (!is_new) return user->second;
    user->second.seen = SeenAtFirst(place);
    for (const uint32_t i : timeline_.PlacesOf(place)) {
      if (timeline_.entries()[i].time < holdout_.time)
        user->second.list.Add(EventOf(timeline_.entries()[i]));
    }
    return user->second;
  }

  TrialMaker::Subject SubjectOf(uint32_t place) {
    const User& user = UserAt(place);
    return {place, user.list.events(), user.seen};
  }

  absl::Status Keep(Trial::Sort sort, const TrialMaker::Subject& subject,
                    std::span<const uint32_t> wanted) {
    ASSIGN_OR_RETURN(Trial trial, maker_.Make(sort, subject, wanted));
    return keep_(std::move(trial));
  }

  absl::Status Learn(const Timeline::Entry& entry) {
    User& user = UserAt(entry.user);
    const Event event = EventOf(entry);
    trends_.CountUpTo(&entry - timeline_.entries().data() + 1);
    maker_.NoteEvent(entry.item, unmet_pairs_.erase({entry.user, entry.item}) > 0);
    RETURN_IF_ERROR(transitions_.Learn(user.list.events(), event));
    user.list.Add(event);
    if (event.Reaches(goal_) && std::ranges::count(user.seen, entry.item) == 0)
      user.seen.push_back(entry.item);
    return absl::OkStatus();
  }

  absl::Status KeepWithRecent(const TrialMaker::Subject& subject, std::span<const uint32_t> items,
                              std::span<const uint32_t> wanted) {
    std::vector<kvstore::Id> recent;
    std::vector<uint32_t> seen(subject.seen.begin(), subject.seen.end());
    for (const uint32_t item : items) recent.emplace_back(int64_t{seen.emplace_back(item)});
    return Keep(Trial::Sort::kRecent,
                {subject.user, WithRecent(subject.events, recent, TypeOfRecent(weights_)),
                 SortedItems(std::move(seen))},
                wanted);
  }

  // A basket is also cut in two at random, to learn what goes with a request's `recent` items. That
  // is done both for its user and for a visitor.
  absl::Status Judge(Entries visit, bool cuts_basket) {
    const TrialMaker::Subject subject = SubjectOf(visit.front().user);
    const std::vector<uint32_t> wanted = WantedIn(visit);
    RETURN_IF_ERROR(Keep(Trial::Sort::kLive, subject, wanted));
    if (wanted.size() < 2 || !cuts_basket) return absl::OkStatus();
    for (const TrialMaker::Subject& asker : {subject, TrialMaker::Subject()}) {
      const size_t shown = size_t{1} << random_() % std::bit_width(wanted.size() / 2);
      const std::vector<uint32_t> first = Sample(wanted, shown);
      std::vector<uint32_t> rest;
      std::ranges::set_difference(wanted, first, std::back_inserter(rest));
      RETURN_IF_ERROR(KeepWithRecent(asker, first, rest));
    }
    return absl::OkStatus();
  }

  const FitContext& context_;
  const Timeline& timeline_;
  const Holdout& holdout_;
  const BlendWeights& weights_;
  const std::string_view goal_;
  TrendCounts& trends_;
  const absl::FunctionRef<absl::Status(Trial)> keep_;
  std::mt19937_64 random_;
  const PairMatrix seen_;  // Before the replay.
  kvstore::Contents past_;
  const kvstore::ReadView past_view_{past_};
  Transitions transitions_{past_view_};
  TrialMaker maker_;
  absl::flat_hash_map<uint32_t, User> users_;
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> unmet_pairs_;
};

}  // namespace

absl::Status ReplayHoldout(const FitContext& context, const v1::ModelSpec& spec,
                           const Holdout& holdout, const BlendWeights& weights, KnownSignals known,
                           TrendCounts& trends, absl::FunctionRef<absl::Status(Trial)> keep) {
  const Entries entries = context.events->entries();
  const size_t first =
      std::ranges::lower_bound(entries, holdout.time, {}, &Timeline::Entry::time) - entries.begin();
  if (holdout.is_by_time()) trends.CountUpTo(first);
  HoldoutReplay replay(context, spec, holdout, weights, known, trends, keep);
  return holdout.is_by_time() ? replay.JudgeVisits(entries.subspan(first))
                              : replay.JudgeRandomPairs();
}

}  // namespace factord::engine
