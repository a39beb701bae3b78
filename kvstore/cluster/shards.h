// The Valkey hashes that hold a model's cells.

#ifndef FACTORD_KVSTORE_CLUSTER_SHARDS_H_
#define FACTORD_KVSTORE_CLUSTER_SHARDS_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>

#include "kvstore/cluster/cells.h"
#include "kvstore/valkey/valkey.h"

namespace factord::kvstore::cluster {

inline constexpr size_t kShards = 1024;

// Returns the shard that holds the id's cell. Stored data depends on this, so it must never change.
inline size_t ShardOf(Id id) { return id.Hash(0x5ba4d5) % kShards; }

// The cells in Valkey. A part is spread over kShards hashes, and so over a cluster's slots. Each
// cell has the version that wrote it, and each hash the last version that it has applied.
//
// Thread-safe.
class Shards {
 public:
  using Take = std::function<absl::Status(const Cells&)>;

  struct Fetched {
    Cells cells;                     // One for each id.
    std::vector<uint64_t> versions;  // Each cell is unchanged since its version.
  };

  explicit Shards(Valkey& valkey) : valkey_(valkey), prefix_(valkey.prefix()) {}

  absl::StatusOr<Fetched> Fetch(uint64_t place, std::span<const Id> ids) const;

  // Applies a committed write, durably, except to the shards that are past it. So it does no harm
  // to do it twice, or late. Returns the highest version that one of them has.
  absl::StatusOr<uint64_t> Apply(const Entry& entry) const;

  // Writes cells to places that no model uses yet.
  absl::Status Stage(const Entry& entry) const;

  // Passes `take` each cell of the first `shards` once, while writes go on. Returns the highest
  // version that it has met.
  absl::StatusOr<uint64_t> Scan(uint64_t place, size_t shards, const Take& take) const;

  // Returns the highest version that one of the first `shards` has applied.
  absl::StatusOr<uint64_t> NewestVersion(uint64_t place, size_t shards) const;

  // Returns a few cells from `cursor` on, and moves the cursor past them, or back to 0 at the end.
  // A cell may come twice, or be missed while its shard moves.
  absl::StatusOr<Cells> ScanSome(const Part& part, uint64_t& cursor) const;

  absl::Status Remove(uint64_t place) const;

 private:
  std::string KeyOf(uint64_t place, size_t shard) const;
  Command ScanCommand(uint64_t place, size_t shard, uint64_t cursor, size_t count) const;

  Valkey& valkey_;
  const std::string prefix_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_SHARDS_H_
