#include "kvstore/cluster/staging.h"

#include "kvstore/cluster/translate.h"
#include "kvstore/table/snapshot.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {

Staging::~Staging() {
  for (const uint64_t place : places_) node_.shards.Remove(place).IgnoreError();
}

absl::Status Staging::Apply(const WriteBatch& batch) {
  RETURN_IF_ERROR(local_copy_.metadata().Check(batch));
  ASSIGN_OR_RETURN(Entry entry, Translate(local_copy_.state(), batch, *reader_));
  for (const Cells& cells : entry.cells()) places_.insert(cells.place());
  local_copy_.Install(std::make_shared<Entry>(std::move(entry)));
  constexpr size_t kMaxMergedBytes = 16 << 20;
  const bool is_due =
      local_copy_.overlay().bytes() > std::min(kMaxMergedBytes, node_.overlay_limit());
  return is_due ? Flush() : absl::OkStatus();
}

absl::Status Staging::Flush() {
  Overlay& overlay = local_copy_.overlay();
  const Overlay::Merged merged = overlay.Merge();
  if (merged.updates.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(head_.AddGarbage(lease_, places_));  // Each time, to check the lease.
  // The copy's versions are not the model's.
  ASSIGN_OR_RETURN(const bool taken, node_.shards.Apply(merged.updates, /*version=*/0));
  if (!taken) return Unavailable("Valkey has lost rows of the new model; try again");
  overlay.DropThrough(local_copy_.state().version());
  return absl::OkStatus();
}

absl::Status Staging::Add(const Contents& contents) {
  Snapshot snapshot(contents);
  while (std::optional<WriteBatch> batch = snapshot.Next()) {
    for (RowUpdate& rows : batch->rows)
      rows.slots.assign(rows.ids.size(), kNoSlot);  // All are new.
    RETURN_IF_ERROR(Apply(*batch));
  }
  return absl::OkStatus();
}

}  // namespace factord::kvstore::cluster
