#ifndef FACTORD_KVSTORE_CLUSTER_OVERLAY_H_
#define FACTORD_KVSTORE_CLUSTER_OVERLAY_H_

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kvstore/base/id_map.h"
#include "kvstore/base/memory.h"
#include "kvstore/cluster/shards.h"

namespace factord::kvstore::cluster {

using SharedEntry = std::shared_ptr<const Entry>;

// The writes that a node has, but that the shards may still lack. Laid over the shards, they give
// the model at the last of them.
//
// Const methods may run together.
class Overlay {
 public:
  // All of an overlay's writes, with only the last value of each cell.
  struct Merged {
    std::vector<ShardUpdate> updates;
    std::deque<SharedEntry> entries;  // They own the cells.
  };

  // Begins with no writes, over shards that have these digests at the version `applied`.
  explicit Overlay(MemoryBudget& memory, uint64_t applied = 0,
                   const storage::v1::Digests& digests = {})
      : applied_(applied), digests_(digests), charge_(memory) {}

  // Returns the version that all shards are known to have.
  uint64_t applied() const { return applied_; }
  // Returns the digests from that version to the last.
  const Digests& digests() const { return digests_; }
  size_t bytes() const { return charge_.bytes(); }

  // Adds the next write, and returns its cells, unpacked.
  std::vector<std::vector<Cell>> Add(SharedEntry entry);
  // Drops the writes that the shards now have, and returns them, since they may take long to free.
  std::vector<SharedEntry> DropThrough(uint64_t version);

  // Returns a cell if one of the writes has changed it.
  std::optional<std::string_view> Find(uint64_t place, Id id) const;
  std::vector<Cell> CellsOf(uint64_t place) const;
  Merged Merge() const;

 private:
  // It borrows from the last write of the cell, and so takes an equal id from each.
  struct Latest {
    mutable Cell cell;
    mutable uint64_t version = 0;
  };

  struct ById {
    size_t operator()(const Latest& latest) const { return hash(latest.cell.id); }
    bool operator()(const Latest& a, const Latest& b) const { return a.cell.id == b.cell.id; }

    IdHash hash;
  };

  using Index = absl::flat_hash_set<Latest, ById, ById>;

  void Recharge();

  uint64_t applied_;
  Digests digests_;
  std::deque<SharedEntry> entries_;
  size_t entry_bytes_ = 0;
  std::map<uint64_t, Index> indexes_;  // By place.
  MemoryCharge charge_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_OVERLAY_H_
