// A model's commit point in Valkey, and the lease that guards it.

#ifndef FACTORD_KVSTORE_CLUSTER_HEAD_H_
#define FACTORD_KVSTORE_CLUSTER_HEAD_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/base/recent_requests.h"
#include "kvstore/cluster/cells.h"
#include "kvstore/valkey/valkey.h"

namespace factord::kvstore::cluster {

// The right to write a model, for as long as Valkey holds exactly this text.
struct Lease {
  static Lease For(const std::string& address);

  // Returns the address of the node that holds the lease.
  std::string address() const { return text.substr(text.find(' ') + 1); }

  std::string text;  // Empty for none.
};

// The keys of one model that share a slot, so that one script can check and change them: its state,
// lease, stream of writes, recent requests, and the places that are to be removed.
//
// A write commits when it is appended. It is then pending until its cells are in the shards, and
// only the last write can be. A method that takes a lease is UNAVAILABLE if that has been lost, and
// waits until its write is durable.
//
// Thread-safe.
class Head {
 public:
  // The stream keeps a write this long for the nodes that follow it.
  static constexpr std::chrono::seconds kStreamTime{10};

  // The few fields of the head that tell a node whether it is up to date.
  struct Summary {
    uint64_t version = 0;
    uint64_t stamp = 0;
    uint64_t previous = 0;  // The stamp before.
    uint64_t generation = 0;
    bool pending = false;
    bool damaged = false;  // Valkey has lost writes that the shards have.
  };

  struct Latest {
    Summary summary;
    State state;
    std::optional<State> before;   // What a pending write began from. Format 1 does not keep it.
    std::optional<Entry> pending;  // If it was asked for, and has cells to apply.
  };

  Head(Valkey& valkey, std::string model);

  // These build the commands and parse the reply, so that one pipeline can poll many models.
  Command SummaryCommand() const;
  Command LeaseCommand() const { return {{"GET", Key("lease")}}; }
  static Summary ParseSummary(const Reply& reply);

  absl::StatusOr<Summary> ReadSummary() const;

  // Reads the latest state. With `to_finish`, it also returns a pending write, once the replicas
  // have that.
  absl::StatusOr<Latest> Read(bool to_finish) const;

  // Returns the writes from version `first` to `last`, in order. It may return only some of them.
  absl::StatusOr<std::vector<Entry>> ReadEntries(uint64_t first, uint64_t last) const;
  absl::StatusOr<RecentRequests> ReadRequests() const;

  // Takes the lease unless a node at another address has it, and returns the lease that then holds.
  absl::StatusOr<Lease> Take(const Lease& lease, std::chrono::milliseconds time) const;

  // Extends the lease, or gives it up if `time` is 0. Returns whether it was still held.
  absl::StatusOr<bool> Renew(const Lease& lease, std::chrono::milliseconds time) const;

  // Commits a write, and drops those before `oldest_kept` from the stream. A full Valkey refuses a
  // write that `grows`.
  absl::Status Append(const Lease& lease, const Entry& entry, const storage::v1::Requests& requests,
                      uint64_t oldest_kept, bool grows) const;

  // Commits a state whose cells are in place, or an empty one. The places that only `old` has are
  // to be removed.
  absl::Status Replace(const Lease& lease, const State& old, const State& next,
                       const storage::v1::Requests& requests) const;

  // Records that the shards have applied the state's write, and that one of them is at `newest`.
  absl::Status Settle(const State& state, uint64_t newest) const;

  // Lists a place for removal. One that is being filled is listed until a Replace commits it.
  absl::Status AddGarbage(const Lease& lease, uint64_t place) const;
  absl::StatusOr<std::vector<uint64_t>> ListGarbage(const Lease& lease) const;
  absl::Status DropGarbage(uint64_t place) const;

  // Removes the keys if there is neither a model nor garbage, and returns whether it did.
  absl::StatusOr<bool> RemoveIfUnused(const Lease& lease) const;

 private:
  std::string Key(std::string_view name) const;

  // Runs a script if the lease still holds. The lease is the script's first key and argument.
  absl::StatusOr<Answer> RunLeased(const Lease& lease, std::string_view lua,
                                   std::vector<std::string> keys,
                                   std::vector<std::string> arguments, bool grows = false) const;

  Valkey& valkey_;
  const std::string model_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_HEAD_H_
