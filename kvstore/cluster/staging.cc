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
  ASSIGN_OR_RETURN(const Entry entry, Translate(local_copy_.state(), batch, *reader_));
  for (const Cells& cells : entry.cells()) {
    places_.insert(cells.place());
    RETURN_IF_ERROR(head_.AddGarbage(lease_, cells.place()));  // Each time, to check the lease.
  }
  RETURN_IF_ERROR(node_.shards.Stage(entry));
  local_copy_.Install(entry);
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
