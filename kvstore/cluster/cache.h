// A node's cache of the cells that it reads from Valkey.

#ifndef FACTORD_KVSTORE_CLUSTER_CACHE_H_
#define FACTORD_KVSTORE_CLUSTER_CACHE_H_

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <span>
#include <string_view>
#include <vector>

#include "kvstore/base/locks.h"
#include "kvstore/base/memory.h"
#include "kvstore/cluster/cells.h"

namespace factord::kvstore::cluster {

// A callback that gets the position of an id and its cell. The cell is valid only during the call.
using VisitCell = absl::FunctionRef<void(size_t, std::string_view)>;

// A cache of the cells that a node has lately read or seen written, absent ones too. It uses the
// memory that the budget has left, and evicts by the clock algorithm.
//
// A `scope` is a secret number for one part as one node knows it. A caller invalidates the part's
// cells by changing its scope.
//
// Thread-safe.
class CellCache {
 public:
  struct Use {
    size_t bytes = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
  };

  // It also gives way to the `overlays`, which take what they need whatever the budget.
  CellCache(const MemoryBudget& memory, const MemoryBudget& overlays)
      : memory_(memory), overlays_(overlays) {}
  ~CellCache();
  CellCache(const CellCache&) = delete;
  CellCache& operator=(const CellCache&) = delete;

  // Visits the cached cells of `ids`, and returns the positions of the misses.
  std::vector<uint32_t> Find(uint64_t scope, std::span<const Id> ids, VisitCell visit) const;

  void Put(uint64_t scope, std::span<const Cell> cells);

  // Evicts cells if the cache no longer fits in what the budget has left.
  void Trim();

  // Adds to the statistics. Find does not, because a read that would block is tried again.
  void Count(size_t hits, size_t misses);
  Use use() const { return {bytes_, hits_, misses_}; }

 private:
  // A cached cell. It is keyed by one hash of its scope and id, and confirmed by another.
  struct Item {
    bool is_small() const { return size <= sizeof(small); }
    std::string_view cell() const { return {is_small() ? small.data() : large, size}; }
    void Set(std::string_view cell);

    uint64_t check = 0;
    uint32_t size = 0;
    mutable bool was_read = false;
    union {
      std::array<char, 8> small{};  // Such as a bias.
      char* large;                  // Owned.
    };
  };

  static Id KeyOf(uint64_t scope, Id id) { return Id(static_cast<int64_t>(id.Hash(scope))); }
  static uint64_t CheckOf(uint64_t scope, Id id) { return id.Hash(Mix(scope)); }
  Item& At(Slot slot) { return *reinterpret_cast<Item*>(index_.Payload(slot)); }
  const Item& At(Slot slot) const { return *reinterpret_cast<const Item*>(index_.Payload(slot)); }

  // Returns the slots that the keys have, if any, and prefetches their items and cells. It works in
  // several passes, so that the misses of the processor's caches overlap.
  std::vector<Slot> Locate(std::span<const Id> keys) const;
  size_t room() const;
  bool IsOverfull() const { return bytes_ > room(); }
  void Evict(size_t most_cells);

  const MemoryBudget& memory_;
  const MemoryBudget& overlays_;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;

  ReadWriteLock lock_;  // Guards the rest.
  IdIndex index_{sizeof(Item) / sizeof(float)};
  Slot hand_ = 0;  // The next to look at for eviction.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_CACHE_H_
