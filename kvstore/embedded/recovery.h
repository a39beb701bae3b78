// Recovery of a model from its checkpoint and logs.

#ifndef FACTORD_KVSTORE_EMBEDDED_RECOVERY_H_
#define FACTORD_KVSTORE_EMBEDDED_RECOVERY_H_

#include <absl/status/statusor.h>

#include <cstdint>

#include "kvstore/base/recent_requests.h"
#include "kvstore/file/model_directory.h"
#include "kvstore/table/contents.h"

namespace factord::kvstore {

// A model as its files have it.
struct Recovery {
  Contents contents;
  RecentRequests requests;

  // It names just what was replayed, with every log sealed.
  storage::v1::Manifest manifest;

  // The last write replayed, or the checkpoint's version and time.
  storage::v1::Request last_write;

  // The bytes past the last sync that did not arrive whole. None of them was promised as durable.
  uint64_t torn_bytes = 0;

  // Damage to a part of a log that had been synced. The replay stopped there, and did
  // not reach `later_writes` intact writes.
  absl::Status log_damage;
  uint64_t later_writes = 0;
};

// Loads the manifest's checkpoint and replays its logs. It changes no file, but syncs
// what it has read, which a killed process may have left unsynced.
absl::StatusOr<Recovery> Recover(const ModelDirectory& directory,
                                 const storage::v1::Manifest& manifest);

// Returns whether an error from reading a model's files says that they are wrong or missing.
bool IsDamage(const absl::Status& status);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_EMBEDDED_RECOVERY_H_
