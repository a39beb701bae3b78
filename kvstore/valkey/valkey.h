// The Valkey client.

#ifndef FACTORD_KVSTORE_VALKEY_VALKEY_H_
#define FACTORD_KVSTORE_VALKEY_VALKEY_H_

#include <absl/status/statusor.h>

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kvstore/valkey/replicated_slots.h"
#include "kvstore/valkey/servers.h"

namespace factord::kvstore {

enum class Confirm {
  kNo,

  // The answer waits until the write is in its primary's append-only file and on the replicas, and
  // a shortfall is UNAVAILABLE. Nothing is sent while Valkey::CheckWritable fails.
  kDurable,
};

// A client of one Valkey server or a cluster of them. A command that gives UNAVAILABLE may have
// run.
//
// Thread-safe.
class Valkey {
 public:
  static absl::StatusOr<std::unique_ptr<Valkey>> Connect(ValkeyOptions options);

  // Returns the prefix of this deployment's keys.
  std::string prefix() const { return "factord:" + servers_.options().name; }

  // Returns this machine's address, as Valkey sees it.
  absl::StatusOr<std::string> FindLocalHost();

  // Notices failovers, and servers that are back. One thread calls it, a few times a second.
  absl::Status Survey();

  // Fails, naming the setting to change, if a write to some primary could be lost by a restart or a
  // failover. It goes by the last Survey, and does not wait for Valkey.
  absl::Status CheckWritable() const;

  // Waits until all that the primaries have now is durable, whoever wrote it.
  absl::Status ConfirmEarlierWrites() { return Read({}, Confirm::kDurable).status(); }
  // Runs reads. To confirm them, it waits for earlier writes on the same connections, so that no
  // answer is from a deposed primary.
  absl::StatusOr<std::vector<Answer>> Read(std::vector<Command> commands, Confirm confirm);

  // Returns a number that changes when another process becomes a primary, as after a failover or a
  // restart.
  uint64_t IdOfPrimaries() const;

  // Asks each server to rewrite its append-only file, which drops what has been overwritten. It
  // skips the servers in `asked`, and adds those that have begun. The error is UNAVAILABLE if some
  // are to be asked again, and otherwise FAILED_PRECONDITION if one does not allow it.
  absl::Status RewriteFiles(std::set<uint64_t>& asked);

  // Runs the commands, with one pipeline to each server at the same time, and returns a result for
  // each. Redirects can change the order in which they run.
  std::vector<absl::StatusOr<Answer>> TryAll(std::span<const Command> commands,
                                             Confirm confirm = Confirm::kNo);

  // Works as TryAll, but fails as a whole with the first error.
  absl::StatusOr<std::vector<Answer>> RunAll(std::span<const Command> commands,
                                             Confirm confirm = Confirm::kNo);
  absl::StatusOr<Answer> Run(const Command& command, Confirm confirm = Confirm::kNo);

 private:
  explicit Valkey(ValkeyOptions options) : servers_(std::move(options)) {}

  absl::Status UpdateReplicatedSlots();
  absl::Status RewriteFileOf(const std::string& address, std::set<uint64_t>& asked);

  // Returns the slots in which a write needs a replica, even if none is alive.
  SlotSet SlotsThatNeedAReplica() const;

  Servers servers_;
  ReplicatedSlots replicated_{prefix() + ":replicated"};
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_VALKEY_H_
