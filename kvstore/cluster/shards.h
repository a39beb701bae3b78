// The Valkey hashes that hold a model's cells.

#ifndef FACTORD_KVSTORE_CLUSTER_SHARDS_H_
#define FACTORD_KVSTORE_CLUSTER_SHARDS_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kvstore/cluster/digests.h"
#include "kvstore/valkey/valkey.h"

namespace factord::kvstore::cluster {

// What a shard says of itself.
struct Mark {
  Shard shard;
  uint64_t digest = 0;
  uint64_t version = 0;  // The one that it was last brought to.
};

// The cells that bring a shard to the last of `digests`, from any of them.
struct ShardUpdate {
  Shard shard;
  std::vector<uint64_t> digests;
  std::vector<Cell> cells;
};

// The cells in Valkey. A part is spread over kShards hashes, and so over a cluster's slots. Each
// hash has a Mark, which changes at once with its cells.
//
// Thread-safe.
class Shards {
 public:
  using Take = std::function<absl::Status(const Cells&)>;

  struct Key {
    uint64_t place = 0;
    Id id;
  };

  struct Fetched {
    std::vector<std::string_view> cells;  // One for each key.
    std::vector<Mark> marks;              // Of their shards, but without the versions.
    std::vector<Answer> answers;          // They own the cells.
  };

  explicit Shards(Valkey& valkey) : valkey_(valkey), prefix_(valkey.prefix()) {}

  // Reads cells of any parts, in one round trip to each primary.
  absl::StatusOr<Fetched> Fetch(std::span<const Key> keys) const;

  // Returns the marks of the first `shards`.
  absl::StatusOr<std::vector<Mark>> ReadMarks(uint64_t place, size_t shards,
                                              Confirm confirm = Confirm::kNo) const;

  // Updates shards to `version`, durably. A shard with none of its update's digests stays as it is,
  // so doing this twice, or late, takes none back. Returns whether all have taken their updates.
  absl::StatusOr<bool> Apply(std::span<const ShardUpdate> updates, uint64_t version) const;

  // Passes `take` each cell of the first `shards` once, while writes go on. Returns the marks that
  // the shards had before and after they were read.
  absl::StatusOr<std::vector<Mark>> Scan(uint64_t place, size_t shards, const Take& take) const;

  // Returns a few cells from `cursor` on, and moves the cursor past them, or back to 0 at the end.
  // A cell may come twice, be old, or be missed while its shard moves.
  absl::StatusOr<Cells> ScanSome(const Part& part, uint64_t& cursor) const;

  absl::Status Remove(uint64_t place) const;

 private:
  std::string KeyOf(const Shard& shard) const;
  Command MarkCommand(const Shard& shard) const;
  Command ApplyCommand(const ShardUpdate& update, uint64_t from, uint64_t version) const;
  Command ScanCommand(const Shard& shard, uint64_t cursor, size_t count) const;
  absl::StatusOr<bool> ApplyAtOnce(std::span<const ShardUpdate> updates, uint64_t version) const;

  Valkey& valkey_;
  const std::string prefix_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_SHARDS_H_
