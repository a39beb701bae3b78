#include "engine/model/list_maker.h"

#include <algorithm>
#include <utility>

#include "engine/data/user_items.h"
#include "engine/model/explanation.h"

namespace factord::engine {

using kvstore::Id;

ListMaker::ListMaker(const Learner& learner, const kvstore::ReadView& view, const Retriever& model,
                     Similarity similarity, const ListOptions& options, Finder finder)
    : learner_(learner),
      view_(view),
      model_(model),
      similarity_(similarity),
      options_(options),
      finder_(std::move(finder)) {}

bool ListMaker::Rescores(const WantedList& list) const {
  return list.query && list.query->known && !list.query->has_recent && !model_.IsExact();
}

// Leaves the best k of each list whose scan was not exact, scored again as Score would. That takes
// one trip to the device for all the users, as far as one batch holds them.
absl::Status ListMaker::Rescore(std::span<const WantedList> wanted, size_t k, Found& found) const {
  Inputs::Ids users;
  Inputs::Ids items;
  std::vector<Ranked*> finalists;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!Rescores(wanted[i])) continue;
    for (Ranked& finalist : found[i]) {
      users.push_back(wanted[i].user.value_or(Id()));
      items.push_back(finalist.id);
      finalists.push_back(&finalist);
    }
  }
  if (finalists.empty()) return absl::OkStatus();
  Inputs pairs;
  pairs.Set(kUsers, std::move(users));
  pairs.Set(kItems, std::move(items));
  const size_t most = MaxBatchSize(learner_.graph());
  for (size_t done = 0; done < finalists.size(); done += most) {
    const size_t count = std::min(most, finalists.size() - done);
    ASSIGN_OR_RETURN(const Scores exact,
                     learner_.Score(view_.Borrow(), pairs.Part(done, count, finalists.size())));
    for (size_t i = 0; i < count; ++i) {
      Ranked& finalist = *finalists[done + i];
      finalist.score =
          Boosts::Apply(exact.values[i], options_.boosts.FactorOf(finder_.details(), finalist.id));
    }
  }
  for (std::vector<Ranked>& list : found) {
    std::sort(list.begin(), list.end());
    list.resize(std::min(list.size(), k));
  }
  return absl::OkStatus();
}

absl::StatusOr<ListMaker::Found> ListMaker::FindBest(std::span<const WantedList> wanted, size_t k,
                                                     const Quota* quota) {
  // A device rounds differently from the scan, which may change the order of the last places.
  constexpr size_t kSpareFinalists = 8;
  const auto seen_in = [quota](const WantedList& list) {
    return Seen{list.seen.user, list.seen.items, quota};
  };
  std::vector<Search> searches;
  for (const WantedList& list : wanted) {
    if (list.query)
      searches.push_back(
          {&*list.query, seen_in(list), TopK(k + (Rescores(list) ? kSpareFinalists : 0))});
  }
  RETURN_IF_ERROR(finder_.Find(searches, similarity_));

  Found found;
  auto search = searches.begin();
  const WantedList* stranger = nullptr;  // All of them get one fallback.
  for (const WantedList& list : wanted) {
    const bool is_stranger = !finder_.HasHistory(list.seen);
    if (list.query) {
      found.push_back(std::move(search++->best).Sorted());
    } else if (is_stranger && stranger != nullptr &&
               stranger->seen.items.data() == list.seen.items.data()) {
      found.push_back(found[stranger - wanted.data()]);
    } else {
      ASSIGN_OR_RETURN(found.emplace_back(), trends_ ? finder_.FindBest(k, *trends_, seen_in(list))
                                                     : finder_.FindFallback(k, seen_in(list)));
      if (is_stranger) stranger = &list;
    }
  }
  RETURN_IF_ERROR(Rescore(wanted, k, found));
  return found;
}

// Takes items best first while the limits allow. If `best`, the first `depth` of them, do not fill
// the list, it searches again among those that the limits still allow.
absl::StatusOr<std::vector<Ranked>> ListMaker::WithinLimits(const WantedList& list, size_t depth,
                                                            std::vector<Ranked> best) {
  Quota quota(options_.limits, finder_.details());
  std::vector<Ranked> taken;
  while (true) {
    for (const Ranked& item : best) {
      if (taken.size() < options_.k && quota.Take(item.id)) taken.push_back(item);
    }
    if (taken.size() == options_.k || best.size() < depth) return taken;
    depth *= 2;
    ASSIGN_OR_RETURN(Found more, FindBest({&list, 1}, depth, &quota));
    best = std::move(more.front());
  }
}

absl::StatusOr<std::vector<Reasons>> ListMaker::ReasonsOf(const WantedList& list,
                                                          std::span<const Ranked> items) const {
  std::vector<Reasons> all;
  if (!options_.explain) return all;
  UserItems own = UserItems::Of(WithRecent({}, list.items), kMaxItemsInReasons);
  if (list.user && list.query && list.query->known) {
    ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                     view_.LinksOf(kvstore::LinkSet::kHistory, {&*list.user, 1}));
    if (!list.query->has_recent) own = {};
    own.FillUp(*history, list.user, kMaxItemsInReasons);
  }
  for (const Ranked& item : items) {
    const kvstore::Slot slot = model_.items().index().Find(item.id);
    if (!list.query) {
      all.push_back(
          OnePart(trends_ ? "trending" : "popularity", item, options_, finder_.details()));
    } else if (list.query->explain) {
      ASSIGN_OR_RETURN(all.emplace_back(), list.query->explain(slot));
    } else {
      all.push_back(OnePart(model_.signal_name(), item, options_, finder_.details()));
      CreditAlikeItems(model_, own.ids, slot, all.back());
    }
  }
  return all;
}

absl::Status ListMaker::AddTo(Lists& lists, std::span<const WantedList> wanted) {
  const size_t depth = options_.k * (options_.limits.empty() ? 1 : 4);
  ASSIGN_OR_RETURN(Found found, FindBest(wanted, depth, nullptr));
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!options_.limits.empty()) {
      ASSIGN_OR_RETURN(found[i], WithinLimits(wanted[i], depth, std::move(found[i])));
    }
    ASSIGN_OR_RETURN(const std::vector<Reasons> reasons, ReasonsOf(wanted[i], found[i]));
    RETURN_IF_ERROR(lists.Add(view_, found[i], wanted[i].source, reasons));
  }
  return absl::OkStatus();
}

}  // namespace factord::engine
