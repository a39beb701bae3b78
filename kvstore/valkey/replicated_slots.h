#ifndef FACTORD_KVSTORE_VALKEY_REPLICATED_SLOTS_H_
#define FACTORD_KVSTORE_VALKEY_REPLICATED_SLOTS_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <mutex>
#include <string>
#include <utility>

#include "kvstore/valkey/command.h"
#include "kvstore/valkey/slot_map.h"

namespace factord::kvstore {

// The slots whose primary has had a replica. A replica that is down may come back and be promoted,
// so a write to these slots is not safe on their primary alone.
//
// A primary forgets a replica that has gone, and a node forgets all when it stops, so they are kept
// in a key. Slots, unlike addresses, stay the same through a failover. An operator who has removed
// replicas for good deletes the key.
//
// Thread-safe, but one thread at a time may call Update.
class ReplicatedSlots {
 public:
  using Run = absl::FunctionRef<absl::StatusOr<Answer>(const Command&)>;

  explicit ReplicatedSlots(std::string key) : key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  SlotSet Get() const;

  // Adds the slots that have a replica now, and reads what others have done to the key. The slots
  // count even after an error, and the next call saves them.
  absl::Status Update(const SlotSet& with_replicas, Run run);

 private:
  absl::Status SaveAndLoad(Run run);
  void Publish();

  const std::string key_;

  // Only the caller of Update uses these.
  SlotSet saved_;
  SlotSet unsaved_;

  mutable std::mutex mutex_;
  SlotSet slots_;  // Guarded by mutex_.
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_REPLICATED_SLOTS_H_
