#include "engine/kinds/two_tower/retriever.h"

#include <algorithm>
#include <utility>

#include "engine/kinds/two_tower/graph.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

class TowerRetriever final : public Retriever {
 public:
  TowerRetriever(const kvstore::Table& items, TowerQueries queries)
      : items_(items), queries_(std::move(queries)) {}

  const kvstore::Table& items() const override { return items_; }
  size_t width() const override { return items_.info().spec().width(); }
  bool IsExact() const override { return true; }
  const char* signal_name() const override { return "towers"; }

  absl::StatusOr<std::vector<Query>> QueriesOf(std::span<const kvstore::Id> users) const override {
    return queries_.Of(users, {});
  }

  absl::StatusOr<std::vector<std::optional<Query>>> QueriesFor(
      const Subjects& subjects) const override {
    ASSIGN_OR_RETURN(std::vector<Query> all,
                     queries_.Of(subjects.users, KnownAmong(subjects.recent)));
    std::vector<std::optional<Query>> queries(all.size());
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].known || all[i].has_recent) queries[i] = std::move(all[i]);
    }
    return queries;
  }

 private:
  const kvstore::Table& items_;
  const TowerQueries queries_;
};

}  // namespace

absl::StatusOr<TowerQueries> TowerQueries::Open(const kvstore::ReadView& view, size_t factors) {
  TowerQueries queries;
  queries.view_ = &view;
  ASSIGN_OR_RETURN(queries.tower_, UserTower::Read(view, factors));
  return queries;
}

absl::StatusOr<std::vector<Query>> TowerQueries::Of(std::span<const kvstore::Id> users,
                                                    std::span<const kvstore::Id> recent) const {
  ASSIGN_OR_RETURN(const kvstore::IdMap<EventList> lists, EventList::Read(*view_, users));
  ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                   view_->LinksOf(kvstore::LinkSet::kHistory, users));
  std::vector<Query> queries(std::max<size_t>(users.size(), 1));
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto user = users.empty() ? std::nullopt : std::optional(users[i]);
    const std::vector<Event> events =
        WithRecent(user ? lists.at(*user).events() : std::span<const Event>(), recent);
    ASSIGN_OR_RETURN(queries[i].vector,
                     tower_.VectorOf(PooledItems::Of(events, *history, user), *view_));
    queries[i].known = user && history->CountFrom(*user) > 0;
    queries[i].has_recent = !recent.empty();
  }
  return queries;
}

absl::StatusOr<std::unique_ptr<Retriever>> OpenTowerRetriever(const kvstore::ReadView& view,
                                                              size_t factors) {
  ASSIGN_OR_RETURN(const kvstore::Table* items, view.BorrowTable(kItemTower));
  ASSIGN_OR_RETURN(TowerQueries queries, TowerQueries::Open(view, factors));
  return std::make_unique<TowerRetriever>(*items, std::move(queries));
}

}  // namespace factord::engine
