#include "kvstore/cluster/translate.h"

#include <map>
#include <optional>

#include "kvstore/base/id_map.h"
#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

// What a batch does to the cells of a table, or to the blobs.
class Overwrites {
 public:
  void Reserve(size_t more) { changes_.reserve(changes_.size() + more); }

  // `existed` is for a caller that knows whether the cell was there before the batch.
  void Set(Id id, std::string value, std::optional<bool> existed = {}) {
    const auto [entry, first] = changes_.try_emplace(id);
    if (first) entry->second.existed = existed;
    entry->second.value = std::move(value);
  }

  absl::Status AddTo(Part& part, Entry& entry, Reader& reader) && {
    std::vector<Id> ids;
    std::vector<Change*> unknown;
    size_t bytes = 0;
    for (auto& [id, change] : changes_) {
      bytes += sizeof(Id) + change.value.size();
      if (change.existed) continue;
      ids.emplace_back(id);
      unknown.push_back(&change);
    }
    RETURN_IF_ERROR(reader.ReadCells(
        part, ids, [&](size_t i, std::string_view cell) { unknown[i]->existed = !cell.empty(); }));

    Cells& cells = *entry.add_cells();
    cells.set_place(part.place());
    cells.mutable_packed()->reserve(bytes);
    for (const auto& [id, change] : changes_) {
      const bool exists = !change.value.empty();
      if (!exists && !*change.existed) continue;
      part.set_count(part.count() + exists - *change.existed);
      AddCell({id, change.value}, cells);
    }
    return absl::OkStatus();
  }

 private:
  struct Change {
    std::string value;
    std::optional<bool> existed;
  };

  IdMap<Change> changes_;
};

// The change in the number of links to each target.
using Gains = std::map<Id, int64_t>;

Part& OpenPart(Entry& entry, const std::string& name) {
  Part& part = (*entry.mutable_state()->mutable_parts())[name];
  if (part.place() != 0) return part;
  part.set_place(NewStamp());
  part.set_is_digested(true);
  return part;
}

void ChangeTable(const TableUpdate& update, Time now, Part& part) {
  if (part.has_spec()) {
    const v1::TableSpec& old = part.spec();
    if (!SameRecords(old, update.spec) && !GainsState(old, update.spec)) part.set_steps(0);
    if (old.expire_seconds() == 0 && update.spec.expire_seconds() > 0) part.set_expiring_since(now);
  }
  *part.mutable_spec() = update.spec;
}

void AddRows(const RowUpdate& update, Time now, Part& part, Overwrites& rows) {
  const size_t width = RecordWidth(part.spec());
  rows.Reserve(update.ids.size());
  for (size_t i = 0; i < update.ids.size(); ++i) {
    const auto record = std::span(update.records).subspan(i * width, width);
    const Time time = update.times.empty() ? now : update.times[i];
    rows.Set(update.ids[i], EncodeRow(part.spec(), update.ids[i], record, update.steps, time),
             update.slots.empty() ? std::nullopt : std::optional(update.slots[i] != kNoSlot));
  }
  part.set_steps(update.steps);
}

absl::StatusOr<Gains> AddLinks(const char* name, std::span<const Link> links, Entry& entry,
                               Reader& reader) {
  Gains gains;
  if (links.empty()) return gains;
  std::map<Id, std::vector<const Link*>> by_source;
  for (const Link& link : links) by_source[link.source].push_back(&link);
  std::vector<Id> sources;
  sources.reserve(by_source.size());
  for (const auto& [source, changes] : by_source) sources.push_back(source);
  Part& part = OpenPart(entry, name);
  ASSIGN_OR_RETURN(const std::vector<LinkCells> old, reader.ReadLinkCells(part, sources));

  Cells& cells = *entry.add_cells();
  cells.set_place(part.place());
  for (size_t i = 0; i < sources.size(); ++i) {
    std::vector<Link> present;
    for (const auto& [id, cell] : old[i]) DecodeLinkCell(Id(id), cell, present);
    Edges edges;
    for (const Link& link : present) edges.emplace_hint(edges.end(), link.target, link.value);
    for (const Link* link : by_source[sources[i]]) {
      const int64_t before = std::ssize(edges);
      if (link->removed) {
        edges.erase(link->target);
      } else {
        edges[link->target] = link->value;
      }
      gains[link->target] += std::ssize(edges) - before;
      part.set_count(part.count() + std::ssize(edges) - before);
    }
    for (const auto& [id, cell] : ChangeLinkCells(sources[i], edges, old[i]))
      AddCell({Id(id), cell}, cells);
  }
  std::erase_if(gains, [](const auto& gain) { return gain.second == 0; });
  return gains;
}

absl::Status AddCounts(const Gains& gains, Entry& entry, Reader& reader) {
  if (gains.empty()) return absl::OkStatus();
  std::vector<Id> targets;
  for (const auto& [target, gain] : gains) targets.push_back(target);
  Part& part = OpenPart(entry, kCountsPart);
  Overwrites counts;
  RETURN_IF_ERROR(reader.ReadCells(part, targets, [&](size_t i, std::string_view cell) {
    counts.Set(targets[i], EncodeCount(DecodeCount(cell) + gains.at(targets[i])), !cell.empty());
  }));
  return std::move(counts).AddTo(part, entry, reader);
}

}  // namespace

absl::StatusOr<Entry> Translate(const State& before, const WriteBatch& batch, Reader& reader) {
  Entry entry;
  entry.set_previous(before.stamp());
  State& state = *entry.mutable_state() = before;
  state.set_format(kClusterFormat);
  state.set_version(before.version() + 1);
  state.set_serial(SerialOf(before) + 1);
  state.set_stamp(NewStamp());
  if (batch.settings) state.set_settings(*batch.settings);
  if (batch.statistics) state.set_statistics(*batch.statistics);
  if (batch.round) state.set_round(*batch.round);
  for (const TableUpdate& update : batch.tables)
    ChangeTable(update, batch.time, OpenPart(entry, update.table));

  std::map<std::string, Overwrites> parts;
  for (const RowUpdate& update : batch.rows) {
    AddRows(update, batch.time, OpenPart(entry, update.table), parts[update.table]);
  }
  for (const BlobSet set : kBlobSets) {
    for (const Blob& blob : batch.In(set)) parts[PartNameOf(set)].Set(blob.id, blob.value);
  }
  for (const TableIds& deletion : batch.deletions) {
    for (const Id id : deletion.ids) parts[deletion.table].Set(id, {});
  }
  for (auto& [name, changes] : parts) {
    RETURN_IF_ERROR(std::move(changes).AddTo(OpenPart(entry, name), entry, reader));
  }
  for (const LinkSet set : kLinkSets) {
    ASSIGN_OR_RETURN(const Gains gains, AddLinks(PartNameOf(set), batch.In(set), entry, reader));
    if (set == LinkSet::kHistory) RETURN_IF_ERROR(AddCounts(gains, entry, reader));
  }
  return entry;
}

}  // namespace factord::kvstore::cluster
