#include "engine/model/erasure.h"

#include <algorithm>

#include "engine/data/events.h"
#include "engine/data/history.h"
#include "engine/gradient/quantities.h"
#include "engine/kinds/registry.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/transforms.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::Link;

std::vector<Id> SortedOnce(std::vector<Id> ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

bool Holds(const std::vector<Id>& sorted, Id id) {
  return std::binary_search(sorted.begin(), sorted.end(), id);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Erasure>> Erasure::Make(std::vector<Id> users,
                                                             std::vector<Id> items) {
  if (users.empty() && items.empty())
    return InvalidArgument("there is nothing to forget; give users, items or both");

  auto erasure = std::make_shared<Erasure>();
  erasure->ids_.Keep(users);
  erasure->ids_.Keep(items);
  if (users.empty() || items.empty()) {
    erasure->users_ = SortedOnce(std::move(users));
    erasure->items_ = SortedOnce(std::move(items));
    return erasure;
  }
  if (users.size() != items.size()) {
    return InvalidArgument(
        "there are {} users and {} items; together they name pairs, so make them equal",
        users.size(), items.size());
  }
  for (size_t i = 0; i < users.size(); ++i) erasure->pairs_.emplace(users[i], items[i]);
  return erasure;
}

absl::StatusOr<std::shared_ptr<const Erasure>> Erasure::OfValues(std::string column,
                                                                 std::span<const Id> values) {
  if (column.empty() || values.empty())
    return InvalidArgument("give both a column and some of its values");
  auto erasure = std::make_shared<Erasure>();
  erasure->column_ = std::move(column);
  std::vector<Id> spellings;
  for (const Id value : values) {
    const std::string category = tabular::CategoryOf(value.ToString());
    if (category == tabular::kRareValue)
      return InvalidArgument("{} is no value, but the row of all unseen ones", category);
    erasure->ids_.Keep(spellings.emplace_back(value));
    erasure->ids_.Keep(spellings.emplace_back(category));
  }
  erasure->values_ = SortedOnce(std::move(spellings));
  return erasure;
}

absl::Status Erasure::CheckFor(const Learner& learner, const kvstore::ReadView& view) const {
  if (!values_.empty()) {
    // These two have a history too.
    if (learner.encoder().fields().empty() && (column_ == kUsers || column_ == kItems))
      return FailedPrecondition("forget {0} as {0}, with --user or --item, and not as a column",
                                column_);
    if (!TablesIn(learner.spec()).empty()) return absl::OkStatus();
    return FailedPrecondition(
        "the model has no {} of categories or lists, and keeps no other values",
        tabular::ColumnText(column_));
  }
  if (!learner.encoder().fields().empty())
    return FailedPrecondition(
        "the model takes a table; name a column and its values, as with --column");
  if (view.sizes().history_pairs > 0 || TakesPairs(learner.graph())) return absl::OkStatus();
  for (const auto& [input, ids] : {std::pair(kUsers, &users_), std::pair(kItems, &items_)}) {
    const bool named = !pairs_.empty() || !ids->empty();
    if (!named || !IdTablesOf(learner.spec(), input).empty()) continue;
    return FailedPrecondition(
        "the model has no input of ids called {} or {}; remove its rows with DeleteRows",
        Quoted(input), Quoted(kFeatures));
  }
  return absl::OkStatus();
}

bool Erasure::Covers(Id user, Id item) const {
  return Holds(users_, user) || Holds(items_, item) || pairs_.contains({user, item});
}

std::vector<IdTable> Erasure::TablesIn(const v1::ModelSpec& spec) const {
  if (!pairs_.empty()) return {};
  if (!values_.empty()) return ColumnTablesOf(spec, column_);
  return IdTablesOf(spec, users_.empty() ? kItems : kUsers);
}

std::vector<Link> Erasure::RemovalsFrom(const kvstore::PairTable& links, bool reversed,
                                        kvstore::IdKeeper& keeper) const {
  std::vector<Link> found = links.To(reversed ? users_ : items_);
  for (const Id source : reversed ? items_ : users_)
    std::ranges::copy(links.From(source), std::back_inserter(found));
  for (const auto& [user, item] : pairs_) {
    const Link link = reversed ? Link{item, user} : Link{user, item};
    if (links.Find(link.source, link.target)) found.push_back(link);
  }
  for (Link& link : found) {
    link = {link.source, link.target, 0, /*removed=*/true};
    keeper.Keep(link.source);
    keeper.Keep(link.target);
  }
  return found;
}

absl::StatusOr<kvstore::WriteBatch> Erasure::Remove(const v1::ModelSpec& spec,
                                                    const kvstore::ReadView& view) const {
  kvstore::WriteBatch batch{.erases = true, .kept_ids = std::make_shared<kvstore::IdKeeper>()};
  for (const IdTable& table : TablesIn(spec)) {
    std::vector<Id> rows;
    for (const Id id : whole()) {
      if (const std::optional<Id> row = table.RowOf(id, *batch.kept_ids)) rows.push_back(*row);
    }
    for (const std::string& name : {table.name, UnitsTable(table.input)}) {
      if (view.FindTable(name).ok()) batch.deletions.push_back({name, rows});
    }
  }

  if (!values_.empty()) return batch;
  std::vector<Id> users = users_;
  std::vector<Id> items = items_;
  for (const auto& [user, item] : pairs_) {
    users.push_back(user);
    items.push_back(item);
  }
  ASSIGN_OR_RETURN(const auto* links, view.LinksOf(kvstore::LinkSet::kHistory, users, items_));
  ASSIGN_OR_RETURN(const auto* back, view.LinksOf(kvstore::LinkSet::kHistoryByItem, items, users_));
  batch.links = RemovalsFrom(*links, /*reversed=*/false, *batch.kept_ids);
  batch.backlinks = RemovalsFrom(*back, /*reversed=*/true, *batch.kept_ids);
  for (const Id item : items_) batch.blobs.push_back({item, ""});
  RETURN_IF_ERROR(RemoveEvents(view, batch));
  if (!batch.links.empty() && !FamilyOf(spec).DerivedTables(spec).empty()) {
    ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(view));
    statistics.set_counts_forgotten(true);
    batch.statistics = statistics.SerializeAsString();
  }
  if (items_.empty()) return batch;

  ASSIGN_OR_RETURN(const auto* transitions,
                   view.LinksOf(kvstore::LinkSet::kTransitions, items_, items_));
  for (const bool reversed : {false, true})
    std::ranges::move(RemovalsFrom(*transitions, reversed, *batch.kept_ids),
                      std::back_inserter(batch.transitions));
  return batch;
}

absl::Status Erasure::RemoveEvents(const kvstore::ReadView& view,
                                   kvstore::WriteBatch& batch) const {
  std::vector<Id> users(batch.links.size());
  std::ranges::transform(batch.links, users.begin(), &Link::source);
  users = SortedOnce(std::move(users));
  ASSIGN_OR_RETURN(const auto* goals, view.LinksOf(kvstore::LinkSet::kGoals, users));
  std::ranges::copy_if(batch.links, std::back_inserter(batch.goals), [&](const Link& pair) {
    return goals->Find(pair.source, pair.target).has_value();
  });
  // A bestseller has too many users to hold all their events at once.
  constexpr size_t kUsersAtOnce = 1024;
  for (size_t first = 0; first < users.size(); first += kUsersAtOnce) {
    const auto some = std::span(users).subspan(first, std::min(kUsersAtOnce, users.size() - first));
    ASSIGN_OR_RETURN(kvstore::IdMap<EventList> lists, EventList::Read(view, some));
    for (const Id user : some) {
      lists[user].EraseIf([&](const Event& event) { return Covers(user, event.item); });
      lists[user].Write(user, batch);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<kvstore::WriteBatch> Erasure::Prepare(const Learner& learner,
                                                     const kvstore::ReadView& view) const {
  ASSIGN_OR_RETURN(kvstore::WriteBatch batch, Remove(learner.spec(), view));
  if (!values_.empty()) return batch;
  const Erased erased = !pairs_.empty()  ? Erased::kPairs
                        : items_.empty() ? Erased::kUsers
                                         : Erased::kItems;
  RETURN_IF_ERROR(learner.Unlearn(view, erased, batch));
  return batch;
}

void Erasure::EraseFrom(kvstore::PairTable& history) const {
  kvstore::IdKeeper keeper;
  history.Write(RemovalsFrom(history, /*reversed=*/false, keeper));
}

bool Erasure::IsIn(const v1::ModelSpec& spec, const kvstore::WriteBatch& batch) const {
  for (const IdTable& table : TablesIn(spec)) {
    const auto is_erased = [&](Id row) {
      const std::optional<Id> owner = table.OwnerOf(row);
      return owner && Holds(whole(), *owner);
    };
    for (const kvstore::RowUpdate& rows : batch.rows) {
      if (rows.table == table.name && std::ranges::any_of(rows.ids, is_erased)) return true;
    }
  }
  return std::ranges::any_of(
             batch.links,
             [&](const Link& link) { return !link.removed && Covers(link.source, link.target); }) ||
         std::ranges::any_of(batch.blobs,
                             [&](const kvstore::Blob& blob) { return Holds(items_, blob.id); });
}

}  // namespace factord::engine
