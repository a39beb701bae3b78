// A model's commit point in Valkey, and the lease that guards it.

#ifndef FACTORD_KVSTORE_CLUSTER_HEAD_H_
#define FACTORD_KVSTORE_CLUSTER_HEAD_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <optional>
#include <set>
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
// A write commits when it is appended to the stream. It is pending until the replicas have
// confirmed it, and only the last write can be. It is applied once the shards have its cells, and
// the stream keeps it at least until then.
//
// A method that takes a lease is UNAVAILABLE if that has been lost, and waits until its write is
// durable.
//
// Thread-safe.
class Head {
 public:
  // The stream keeps an applied write this long, for the nodes that follow it and to mend shards.
  static constexpr std::chrono::seconds kStreamTime{30};
  // The head of a deleted model stays this long. One that is missing any sooner has been lost.
  static constexpr std::chrono::seconds kTombstoneTime{RecentRequests::kWindowSeconds};

  // The few fields of the head that tell a node whether it is up to date.
  struct Summary {
    uint64_t version = 0;
    uint64_t stamp = 0;
    uint64_t previous = 0;  // The stamp before.
    uint64_t generation = 0;
    bool pending = false;
    bool damaged = false;  // Valkey has lost writes for good.
    uint64_t applied = 0;  // The version that all shards have.
    uint64_t erased = 0;   // The version of the last erasure, if Valkey's files may still show it.
  };

  struct Latest {
    Summary summary;
    State state;
    std::optional<State> before;  // What a pending write began from. Format 1 does not keep it.
  };

  // What the shards have.
  struct Base {
    Summary summary;
    storage::v1::Digests digests;  // At the version that is applied.
  };

  struct AppendOptions {
    uint64_t oldest_kept = 0;  // Applied writes before this version leave the stream.
    bool grows = false;        // A full Valkey refuses it.
    bool erases = false;
  };

  Head(Valkey& valkey, std::string model);

  // These build the commands and parse the reply, so that one pipeline can poll many models.
  Command SummaryCommand() const;
  Command LeaseCommand() const { return {"GET", Key("lease")}; }
  static Summary ParseSummary(const Reply& reply);

  absl::StatusOr<Summary> ReadSummary() const;
  // Reads the latest state. If it is confirmed, the replicas have it, so it comes from no primary
  // that has been deposed.
  absl::StatusOr<Latest> Read(Confirm confirm) const;
  absl::StatusOr<Base> ReadBase() const;
  // Returns the writes from version `first` to `last`, in order, but at most kEntriesAtOnce.
  static constexpr size_t kEntriesAtOnce = 16;
  absl::StatusOr<std::vector<Entry>> ReadEntries(uint64_t first, uint64_t last) const;
  absl::StatusOr<RecentRequests> ReadRequests() const;
  // Returns the record of the request with this id's hash, if that has lately deleted the model.
  absl::StatusOr<std::optional<storage::v1::Request>> FindDelete(uint64_t id) const;

  // Takes the lease unless a node at another address has it, and returns the lease that then holds.
  absl::StatusOr<Lease> Take(const Lease& lease, std::chrono::milliseconds time) const;
  // Extends the lease, or gives it up if `time` is 0. Returns whether it was still held.
  absl::StatusOr<bool> Renew(const Lease& lease, std::chrono::milliseconds time) const;

  // Commits a write.
  absl::Status Append(const Lease& lease, const Entry& entry, const storage::v1::Requests& requests,
                      const AppendOptions& options) const;
  // Commits a state whose cells are in place, or an empty one. The places that only `old` has are
  // to be removed. It is ABORTED if the request's job has ended.
  absl::Status Replace(const Lease& lease, const State& old, const State& next,
                       const storage::v1::Digests& digests, const RequestKey& key) const;
  // Records that the state's write is no longer pending, durably, so that no failover hides it.
  absl::Status MarkConfirmed(const State& state) const;
  // Records that the shards have all writes up to the state's. Returns false if the model has been
  // replaced or deleted since.
  absl::StatusOr<bool> MarkApplied(const State& state, const storage::v1::Digests& digests) const;
  // Makes `state` the latest and marks it as damaged, if the head still has that `generation`.
  absl::Status MarkDamaged(uint64_t generation, const State& state) const;
  // Records that the files are being rewritten, unless there has been an erasure since `erased`.
  absl::Status MarkScrubbed(uint64_t erased) const;
  // Drops the applied writes from the stream, and returns whether there were any.
  absl::StatusOr<bool> Trim() const;

  // These return how a job has ended: with the version that it published, or with 0. After EndJob
  // the job can no longer publish.
  absl::StatusOr<std::optional<uint64_t>> FindEndOfJob(const std::string& job) const;
  absl::StatusOr<uint64_t> EndJob(const std::string& job) const;

  // Lists places for removal. One that is being filled is listed until a Replace commits it. A
  // full Valkey refuses it.
  absl::Status AddGarbage(const Lease& lease, const std::set<uint64_t>& places) const;
  absl::StatusOr<std::vector<uint64_t>> ListGarbage(const Lease& lease) const;
  absl::Status DropGarbage(uint64_t place) const;
  // Lets the keys expire if there is no model and nothing to clear away, and returns whether it
  // did.
  absl::StatusOr<bool> ExpireIfUnused(const Lease& lease) const;

 private:
  std::string Key(std::string_view name) const;
  // Runs a script on the keys of these names.
  absl::StatusOr<Answer> Run(const Script& script, std::vector<std::string> keys,
                             const std::vector<std::string>& arguments,
                             Confirm confirm = Confirm::kNo) const;
  // Runs a script if the lease still holds. The lease is the script's first key and argument.
  absl::StatusOr<Answer> RunLeased(const Lease& lease, const Script& script,
                                   std::vector<std::string> keys,
                                   std::vector<std::string> arguments) const;

  Valkey& valkey_;
  const std::string model_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_HEAD_H_
