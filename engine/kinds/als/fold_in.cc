#include "engine/kinds/als/fold_in.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "engine/data/history.h"
#include "engine/data/split.h"
#include "engine/kinds/dot_product/mean.h"
#include "engine/kinds/dot_product/row_folder.h"
#include "kvstore/base/distinct_ids.h"
#include "kvstore/update/assign.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::Link;
using kvstore::LinkSet;
using kvstore::PairTable;
using kvstore::ReadView;
using kvstore::WriteBatch;
using Pairs = std::vector<RowFolder::Pair>;

// By source, and then by target.
using Changes = std::map<Id, std::map<Id, Link>>;

Changes GroupBySource(std::span<const Link> links) {
  Changes changes;
  for (const Link& link : links) changes[link.source][link.target] = link;
  return changes;
}

absl::StatusOr<const PairTable*> LinksFrom(const ReadView& view, LinkSet set,
                                           std::span<const Link> links, Id Link::*end) {
  std::vector<Id> sources(links.size());
  std::ranges::transform(links, sources.begin(), end);
  return view.LinksOf(set, sources);
}

std::vector<Link> Flatten(const Changes& changes) {
  std::vector<Link> links;
  for (const auto& [source, own] : changes) {
    for (const auto& [target, link] : own) links.push_back(link);
  }
  return links;
}

// Returns the pairs of one source as they are after its changes.
Pairs PairsAfter(const kvstore::PairTable* links, Id source, const std::map<Id, Link>& changes) {
  Pairs pairs;
  const kvstore::Slot slot = links == nullptr ? kvstore::kNoSlot : links->sources().Find(source);
  if (slot != kvstore::kNoSlot) {
    const kvstore::PairTable::Edges& edges = links->EdgesFrom(slot);
    const double count = std::max(static_cast<double>(edges.size()) / kMaxPairsOfUser, 1.0);
    for (const auto& [target, label] : edges) {
      if (UniformDraw(kvstore::Mix(target)) * count >= 1) continue;
      const Id other = links->targets().IdAt(target);
      if (!changes.contains(other)) pairs.push_back({other, label, static_cast<float>(count)});
    }
    // Sums in one order give one result.
    std::ranges::sort(pairs, [](const auto& a, const auto& b) { return a.other < b.other; });
  }
  for (const auto& [other, link] : changes) {
    if (!link.removed) pairs.push_back({other, link.value});
  }
  return pairs;
}

absl::Status WriteRows(const ReadView& view, const SideNames& side, const RowFolder::Rows& rows,
                       WriteBatch& batch) {
  if (rows.empty()) return absl::OkStatus();
  std::vector<Id> ids;
  std::vector<float> weights;
  std::vector<float> biases;
  for (const auto& [id, row] : rows) {
    ids.push_back(id);
    weights.insert(weights.end(), row.begin(), row.end() - 1);
    biases.push_back(row.back());
  }
  const std::array<kvstore::TableRows, 2> entries = {
      {{side.weights, ids, weights}, {side.biases, ids, biases}}};
  ASSIGN_OR_RETURN(WriteBatch assigned, kvstore::PrepareAssign(view, entries));
  std::ranges::move(assigned.rows, std::back_inserter(batch.rows));
  return absl::OkStatus();
}

// Returns the id's row, which is empty if the id is absent.
absl::StatusOr<RowFolder::Row> ReadRow(const ReadView& view, const SideNames& side, Id id,
                                       size_t width) {
  RowFolder::Row row(width + 1);
  ASSIGN_OR_RETURN(const auto absent,
                   view.ReadWeights(side.weights, {&id, 1}, std::span(row).first(width)));
  if (!absent.empty()) return RowFolder::Row();
  RETURN_IF_ERROR(view.ReadWeights(side.biases, {&id, 1}, std::span(row).last(1)).status());
  return row;
}

// Says whether a row's weights, which come before its bias, are all 0.
bool IsZero(std::span<const float> row) { return IsZeroVector(row.first(row.size() - 1)); }

bool HistoryExplainsRows(const v1::ModelSpec& spec, const Statistics& statistics) {
  return spec.keep_history() && !statistics.foreign_rows();
}

// Says whether each event's user must be solved right after it: if it is the user's last, or if the
// next one is judged.
std::vector<bool> SolvesAfter(std::span<const Link> events, const EventJudge& judge) {
  std::vector<bool> solves(events.size());
  kvstore::IdMap<bool> next_is_judged;
  for (size_t i = events.size(); i-- > 0;) {
    bool& judged = next_is_judged.try_emplace(events[i].source, true).first->second;
    solves[i] = std::exchange(judged, judge.Judges(i));
  }
  return solves;
}

// A model with some more events folded in.
class FoldInBatch {
 public:
  FoldInBatch(const DotProduct& product, const ReadView& view, const Statistics& statistics,
              float mean)
      : product_(product), view_(view), statistics_(statistics), mean_(mean) {}

  absl::Status Open(std::span<const Link> events) {
    if (product_.spec().keep_history()) {
      ASSIGN_OR_RETURN(history_, LinksFrom(view_, LinkSet::kHistory, events, &Link::source));
    }
    ASSIGN_OR_RETURN(backlinks_, LinksFrom(view_, LinkSet::kHistoryByItem, events, &Link::target));
    ASSIGN_OR_RETURN(for_users_,
                     RowFolder::ForUsers(product_, view_, statistics_, mean_, &rows_.items));
    return absl::OkStatus();
  }

  const PendingRows& rows() const { return rows_; }

  // Learns one event. Without `solve`, solving the user may be left to a later event.
  absl::Status Learn(const Link& event, bool solve) {
    const Link pair = AddPair(event);
    ASSIGN_OR_RETURN(const bool new_item, IsNewItem(pair));
    if (solve || new_item || !HistoryExplainsRows(product_.spec(), statistics_))
      RETURN_IF_ERROR(SolveUser(pair));
    return new_item ? SolveItem(pair) : absl::OkStatus();
  }

  // Applies an event of negative strength. Its item's row stays as it is until a refit.
  absl::Status Subtract(const Link& event) {
    if (history_ == nullptr || !ValueOf(event)) return absl::OkStatus();
    const Link pair = AddPair(event);
    return HistoryExplainsRows(product_.spec(), statistics_) ? SolveUser(pair) : absl::OkStatus();
  }

  // Adds the changes to `batch`, and returns the number of new pairs.
  absl::StatusOr<size_t> Write(WriteBatch& batch) {
    for (const Id user : emptied_users_) rows_.users.erase(user);
    if (!emptied_users_.empty()) {
      for (const char* table : {kUserWeight, kUserBias})
        batch.deletions.push_back({table, {emptied_users_.begin(), emptied_users_.end()}});
    }
    RETURN_IF_ERROR(WriteRows(view_, kUserSide, rows_.users, batch));
    RETURN_IF_ERROR(WriteRows(view_, kItemSide, rows_.items, batch));
    if (history_ == nullptr) return 0;
    const auto is_new = [&](const Link& pair) { return !history_->Find(pair.source, pair.target); };
    batch.links = Flatten(pairs_);
    std::erase_if(batch.links, [&](const Link& pair) { return pair.removed && is_new(pair); });
    batch.backlinks = Flatten(item_pairs_);
    return std::ranges::count_if(batch.links, is_new);
  }

 private:
  // Returns the current value of the event's pair, if that pair exists.
  std::optional<float> ValueOf(const Link& event) const {
    const auto own = pairs_.find(event.source);
    if (own == pairs_.end() || !own->second.contains(event.target))
      return history_->Find(event.source, event.target);
    const Link& pair = own->second.at(event.target);
    return pair.removed ? std::nullopt : std::optional(pair.value);
  }

  // Returns the pair as it stands after the event.
  Link AddPair(Link event) {
    if (history_ == nullptr) return event;
    if (product_.spec().task() == v1::TASK_RANK)
      event = WithStrength(ValueOf(event).value_or(0), event);
    return pairs_[event.source][event.target] = event;
  }

  absl::StatusOr<RowFolder::Row> RowOf(const SideNames& side, const RowFolder::Rows& newer,
                                       Id id) const {
    if (const auto row = newer.find(id); row != newer.end()) return row->second;
    return ReadRow(view_, side, id, product_.spec().factors());
  }

  // Returns the number of users that the item has been solved from.
  size_t UsersOf(Id item) const {
    const auto added = added_users_.find(item);
    return backlinks_->CountFrom(item) + (added == added_users_.end() ? 0 : added->second);
  }

  bool HasBacklink(const Link& pair) const {
    const auto own = item_pairs_.find(pair.target);
    return backlinks_->Find(pair.target, pair.source) ||
           (own != item_pairs_.end() && own->second.contains(pair.source));
  }

  absl::StatusOr<bool> IsNewItem(const Link& pair) const {
    if (const size_t users = UsersOf(pair.target); users > 0)
      return users < 2 * kMaxPairsOfNewItem || HasBacklink(pair);
    ASSIGN_OR_RETURN(const RowFolder::Row row, RowOf(kItemSide, rows_.items, pair.target));
    return row.empty() || (history_ == nullptr ? IsZero(row) : IsZeroVector(row));
  }

  absl::Status SolveUser(const Link& pair) {
    RowFolder::Row before;
    if (!HistoryExplainsRows(product_.spec(), statistics_)) {
      ASSIGN_OR_RETURN(before, RowOf(kUserSide, rows_.users, pair.source));
    }
    Pairs pairs = {{pair.target, pair.value}};
    if (before.empty() && history_ != nullptr)
      pairs = PairsAfter(history_, pair.source, pairs_.at(pair.source));
    if (pairs.empty()) {
      emptied_users_.insert(pair.source);
      rows_.users[pair.source] = RowFolder::Row(product_.spec().factors() + 1);
      return absl::OkStatus();
    }
    emptied_users_.erase(pair.source);
    ASSIGN_OR_RETURN(RowFolder::Row row, before.empty()
                                             ? for_users_->Solve(pairs)
                                             : for_users_->Nudge(std::move(before), pairs));
    rows_.users[pair.source] = std::move(row);
    return absl::OkStatus();
  }

  bool SaysWhatItemsAreLike(Id user) const {
    return history_->CountFrom(user) + pairs_.at(user).size() > 1 && !IsZero(rows_.users.at(user));
  }

  absl::Status SolveItem(const Link& pair) {
    const Id item = pair.target;
    Pairs pairs = {{pair.source, pair.value}};
    if (history_ != nullptr) {
      if (!HasBacklink(pair)) {
        if (UsersOf(item) >= kMaxPairsOfNewItem && !SaysWhatItemsAreLike(pair.source))
          return absl::OkStatus();
        ++added_users_[item];
      }
      item_pairs_[item][pair.source] = {item, pair.source, pair.value};
      pairs = PairsAfter(backlinks_, item, item_pairs_[item]);
    }
    if (!for_items_) {
      ASSIGN_OR_RETURN(for_items_,
                       RowFolder::ForItems(product_, view_, statistics_, mean_, rows_.users));
    }
    ASSIGN_OR_RETURN(RowFolder::Row row, for_items_->Solve(pairs));
    rows_.items[item] = std::move(row);
    return absl::OkStatus();
  }

  const DotProduct& product_;
  const ReadView& view_;
  const Statistics& statistics_;
  const float mean_;
  const PairTable* history_ = nullptr;    // Null if the model keeps none.
  const PairTable* backlinks_ = nullptr;  // From each new item to the users that it is solved from.
  std::optional<RowFolder> for_users_;
  std::optional<RowFolder> for_items_;
  PendingRows rows_;
  Changes pairs_;
  Changes item_pairs_;
  kvstore::IdMap<size_t> added_users_;
  std::set<Id> emptied_users_;  // They have lost their last pair, and so lose their rows.
};

// Renews the events' items, so that an item in use does not expire while its row stays unchanged.
absl::Status RenewItems(const ReadView& view, std::span<const Link> events,
                        const RowFolder::Rows& solved, WriteBatch& batch) {
  for (const char* name : {kItemWeight, kItemBias}) {
    ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(name));
    if (table->spec().expire_seconds() == 0) continue;
    std::vector<Id> items;
    for (const Link& event : events) {
      if (!solved.contains(event.target)) items.push_back(event.target);
    }
    ASSIGN_OR_RETURN(batch.rows.emplace_back(),
                     view.ReadRecords(name, kvstore::Distinct(items).ids));
  }
  return absl::OkStatus();
}

absl::Status SolveWithout(const ReadView& view, const SideNames& side, const RowFolder& folder,
                          const PairTable& links, std::span<const Link> removals,
                          WriteBatch& batch) {
  RowFolder::Rows rows;
  std::vector<Id> gone;
  for (const auto& [source, changes] : GroupBySource(removals)) {
    const Pairs pairs = PairsAfter(&links, source, changes);
    if (pairs.empty()) {
      gone.push_back(source);
    } else {
      ASSIGN_OR_RETURN(rows[source], folder.Solve(pairs));
    }
  }
  batch.deletions.push_back({side.weights, gone});
  batch.deletions.push_back({side.biases, gone});
  return WriteRows(view, side, rows, batch);
}

}  // namespace

size_t MaxEventsToFoldIn(const v1::ModelSpec& spec) {
  const size_t width = std::max(spec.factors(), 64);
  return (size_t{1} << 28) / (width * width);
}

absl::Status FoldIn(const DotProduct& product, const ReadView& view, std::span<const Link> events,
                    float mean, EventJudge& judge, Statistics& statistics, WriteBatch& batch) {
  FoldInBatch fold_in(product, view, statistics, mean);
  RETURN_IF_ERROR(fold_in.Open(events));
  const auto subtracts = [&](const Link& event) {
    return product.spec().task() == v1::TASK_RANK && event.value < 0;
  };
  std::vector<Link> examples;
  std::ranges::remove_copy_if(events, std::back_inserter(examples), subtracts);
  const std::vector<bool> solves = SolvesAfter(examples, judge);
  size_t example = 0;
  for (const Link& event : events) {
    if (subtracts(event)) {
      RETURN_IF_ERROR(fold_in.Subtract(event));
      continue;
    }
    RETURN_IF_ERROR(judge.Observe(example, fold_in.rows()));
    RETURN_IF_ERROR(fold_in.Learn(event, solves[example++]));
  }
  ASSIGN_OR_RETURN(const size_t new_pairs, fold_in.Write(batch));
  statistics.set_new_pairs(statistics.new_pairs() + new_pairs);
  return RenewItems(view, examples, fold_in.rows().items, batch);
}

absl::Status FoldOutOfUsers(const DotProduct& product, const ReadView& view, WriteBatch& batch) {
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  if (!HistoryExplainsRows(product.spec(), statistics)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const float mean, ReadMean(view));
  ASSIGN_OR_RETURN(const RowFolder folder, RowFolder::ForUsers(product, view, statistics, mean));
  ASSIGN_OR_RETURN(const PairTable* history,
                   LinksFrom(view, LinkSet::kHistory, batch.links, &Link::source));
  return SolveWithout(view, kUserSide, folder, *history, batch.links, batch);
}

absl::Status FoldOutOfItems(const DotProduct& product, const ReadView& view, WriteBatch& batch) {
  if (batch.backlinks.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  ASSIGN_OR_RETURN(const float mean, ReadMean(view));
  const RowFolder::Rows no_newer_users;
  ASSIGN_OR_RETURN(const RowFolder folder,
                   RowFolder::ForItems(product, view, statistics, mean, no_newer_users));
  ASSIGN_OR_RETURN(const PairTable* backlinks,
                   LinksFrom(view, LinkSet::kHistoryByItem, batch.backlinks, &Link::source));
  return SolveWithout(view, kItemSide, folder, *backlinks, batch.backlinks, batch);
}

}  // namespace factord::engine
