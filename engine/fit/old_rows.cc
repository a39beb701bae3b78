#include "engine/fit/old_rows.h"

#include <algorithm>

#include "engine/data/id_tables.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::Slot;

std::vector<bool> SlotsInUse(const kvstore::IdIndex& index) {
  std::vector<bool> used(index.size());
  for (Slot slot = 0; slot < index.size(); ++slot) used[slot] = !index.IsFree(slot);
  return used;
}

// The users of a Fit, or its items.
class FittedSide {
 public:
  FittedSide(const kvstore::IdIndex& ids, std::vector<bool> sent, kvstore::Contents& fitted)
      : ids_(ids), sent_(std::move(sent)), fitted_(fitted) {
    sent_.resize(ids.size());
    alive_ = sent_;
  }

  void MarkAlive(const kvstore::RowUpdate& old) {
    for (const Id id : old.ids) {
      if (const Slot slot = ids_.Find(id); slot != kvstore::kNoSlot) alive_[slot] = true;
    }
  }

  absl::Status KeepTimes(const kvstore::RowUpdate& old) {
    if (old.times.empty() || !fitted_.tables().contains(old.table)) return absl::OkStatus();
    const kvstore::IdIndex& present = fitted_.tables().at(old.table)->index();
    std::vector<Id> ids;
    std::vector<kvstore::Time> times;
    for (size_t i = 0; i < old.ids.size(); ++i) {
      const Slot slot = ids_.Find(old.ids[i]);
      if (slot != kvstore::kNoSlot && sent_[slot]) continue;
      if (present.Find(old.ids[i]) == kvstore::kNoSlot) continue;
      ids.push_back(old.ids[i]);
      times.push_back(old.times[i]);
    }
    kvstore::WriteBatch batch;
    ASSIGN_OR_RETURN(batch.rows.emplace_back(),
                     kvstore::ReadView(fitted_).ReadRecords(old.table, std::move(ids)));
    batch.rows.back().times = std::move(times);
    return fitted_.Apply(batch);
  }

  absl::Status DeleteTheRest(const std::string& table) {
    if (!fitted_.tables().contains(table)) return absl::OkStatus();
    kvstore::WriteBatch batch{.deletions = {{table}}};
    for (Slot slot = 0; slot < ids_.size(); ++slot) {
      if (!alive_[slot] && !ids_.IsFree(slot)) batch.deletions[0].ids.push_back(ids_.IdAt(slot));
    }
    return fitted_.Apply(batch);
  }

 private:
  const kvstore::IdIndex& ids_;
  std::vector<bool> sent_;
  std::vector<bool> alive_;
  kvstore::Contents& fitted_;
};

absl::Status CarrySideOver(kvstore::Store& store, const v1::ModelSpec& old_spec,
                           const v1::ModelSpec& spec, std::string_view input, FittedSide side) {
  // Only a table that gives each event a row can tell who has been removed.
  const std::vector<IdTable> before = IdTablesOf(old_spec, input);
  if (before.empty() || !before.front().prefix.empty() || IsFrozen(old_spec, before.front().name))
    return absl::OkStatus();
  std::vector<std::string> scanned = {before.front().name};
  {
    ASSIGN_OR_RETURN(const kvstore::ReadView view, store.Read());
    for (const IdTable& table : std::span(before).subspan(1)) {
      if (table.optional) continue;
      ASSIGN_OR_RETURN(const v1::Table* info, view.FindTable(table.name));
      if (info->spec().expire_seconds() > 0) scanned.push_back(table.name);
    }
  }
  RETURN_IF_ERROR(kvstore::ScanTables(store, scanned, [&](const kvstore::RowUpdate& rows) {
    if (rows.table == scanned.front()) side.MarkAlive(rows);
    return side.KeepTimes(rows);
  }));
  for (const IdTable& table : IdTablesOf(spec, input))
    RETURN_IF_ERROR(side.DeleteTheRest(table.name));
  return absl::OkStatus();
}

}  // namespace

OldRows::OldRows(const kvstore::PairTable& sent)
    : sent_users_(SlotsInUse(sent.sources())), sent_items_(SlotsInUse(sent.targets())) {}

absl::Status OldRows::CarryOver(kvstore::Store& store, const v1::ModelSpec& old_spec,
                                const v1::ModelSpec& spec, const kvstore::PairTable& pairs,
                                kvstore::Contents& fitted) const {
  RETURN_IF_ERROR(
      CarrySideOver(store, old_spec, spec, kUsers, {pairs.sources(), sent_users_, fitted}));
  return CarrySideOver(store, old_spec, spec, kItems, {pairs.targets(), sent_items_, fitted});
}

}  // namespace factord::engine
