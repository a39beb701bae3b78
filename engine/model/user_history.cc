#include "engine/model/user_history.h"

#include <algorithm>
#include <map>
#include <string>

#include "engine/data/events.h"
#include "engine/data/item_details.h"
#include "engine/data/spec.h"
#include "engine/kinds/registry.h"
#include "kvstore/file/checkpoint.h"
#include "status/text.h"

namespace factord::engine {

absl::StatusOr<std::vector<v1::HistoryEntry>> HistoryOf(const Learner& learner,
                                                        const kvstore::ReadView& view,
                                                        kvstore::Id user) {
  ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                   view.LinksOf(kvstore::LinkSet::kHistory, {&user, 1}));
  ASSIGN_OR_RETURN(const kvstore::PairTable* seen,
                   view.LinksOf(SeenLinksOf(learner.spec()), {&user, 1}));
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  ASSIGN_OR_RETURN(const kvstore::IdMap<EventList> lists, EventList::Read(view, {&user, 1}));
  std::map<std::string, v1::HistoryEntry> by_item;
  for (const kvstore::Link& pair : history->From(user)) {
    v1::HistoryEntry& entry = by_item[pair.target.ToString()];
    entry.set_title(ParseDetails(details->Find(pair.target)).title());
    entry.set_label(pair.value);
    entry.set_seen(seen->Find(user, pair.target).has_value());
  }
  for (const Event& event : lists.at(user).events()) {
    v1::HistoryEvent& added = *by_item[event.item.ToString()].add_events();
    if (event.time != kUndated) added.set_time(event.time);
    added.set_type(std::string(event.type));
  }
  std::vector<v1::HistoryEntry> entries;
  entries.reserve(by_item.size());
  for (auto& [item, entry] : by_item) entries.emplace_back(std::move(entry)).set_item(item);
  return entries;
}

absl::Status KnownUsers::ReadTable(kvstore::Store& store, const IdTable& table) {
  return kvstore::ScanTables(store, {table.name}, [&](const kvstore::RowUpdate& rows) {
    for (const kvstore::Id row : rows.ids) {
      if (const std::optional<kvstore::Id> user = table.OwnerOf(row)) index_.FindOrAdd(*user);
    }
    return Charge();
  });
}

absl::Status KnownUsers::ReadHistory(kvstore::Store& store, const kvstore::Path& scratch) {
  ASSIGN_OR_RETURN(kvstore::Draft draft, store.Copy(scratch, {}, {}));
  const std::unique_ptr<kvstore::File> file = std::move(draft).Unlink();
  ASSIGN_OR_RETURN(const auto checkpoint, kvstore::CheckpointReader::Open(*file));
  absl::Status charged;
  RETURN_IF_ERROR(checkpoint
                      .AnyBatch([&](const kvstore::WriteBatch& batch) {
                        for (const kvstore::Link& pair : batch.links) {
                          if (!pair.removed) index_.FindOrAdd(pair.source);
                        }
                        charged = Charge();
                        return !charged.ok();
                      })
                      .status());
  return charged;
}

absl::Status KnownUsers::Read(const Model& model, const kvstore::Path& scratch) {
  v1::ModelSpec spec;
  {
    ASSIGN_OR_RETURN(const kvstore::ReadView view, model.store().Read());
    ASSIGN_OR_RETURN(spec, ParseSettings(view.settings()));
  }
  const std::vector<IdTable> tables = IdTablesOf(spec, kUsers);
  if (tables.empty() && spec.task() != v1::TASK_RANK)
    return FailedPrecondition("model {} knows no users; name them in a Recommend",
                              Quoted(model.name()));
  RETURN_IF_ERROR(tables.empty() ? ReadHistory(model.store(), scratch)
                                 : ReadTable(model.store(), tables.front()));
  for (kvstore::Slot slot = 0; slot < index_.size(); ++slot) ids_.push_back(index_.IdAt(slot));
  std::sort(ids_.begin(), ids_.end());
  return absl::OkStatus();
}

}  // namespace factord::engine
