#ifndef FACTORD_KVSTORE_BASE_MEMORY_H_
#define FACTORD_KVSTORE_BASE_MEMORY_H_

#include <absl/status/status.h>

#include <atomic>
#include <cstddef>

namespace factord::kvstore {

// The memory limit that a server's models share, and how much of it they use. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  bool HasRoom(size_t bytes) const { return bytes == 0 || used_ + bytes <= limit_; }

  // Returns RESOURCE_EXHAUSTED unless `bytes` more fit under the limit.
  absl::Status CheckRoom(size_t bytes) const;

 private:
  friend class MemoryCharge;

  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

// One holder's part of a budget, which it gives back when it is destroyed.
class MemoryCharge {
 public:
  explicit MemoryCharge(MemoryBudget& budget) : budget_(&budget) {}
  MemoryCharge(MemoryCharge&& other) noexcept;
  MemoryCharge& operator=(MemoryCharge&& other) noexcept;
  ~MemoryCharge() { Set(0); }

  size_t bytes() const { return bytes_; }

  // Raises the charge to at least `bytes`, or fails if the budget has no room.
  absl::Status RaiseTo(size_t bytes);

  // Sets the charge of a cache that reads depend on, unless raising it would take the budget more
  // than an eighth over its limit. With that leeway, writes that fill the budget do not evict the
  // cache.
  bool TrySetWithLeeway(size_t bytes);

  // Sets the charge whatever the limit. Use it for memory that is already allocated.
  void Set(size_t bytes);

 private:
  MemoryBudget* budget_;
  size_t bytes_ = 0;
};

// Hands the heap's free pages back to the system. Call it after much has been freed.
void ReturnFreeMemory();

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_MEMORY_H_
