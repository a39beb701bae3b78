// The memory budget that requests and replies in flight share, on both ports.

#ifndef FACTORD_SERVICE_BASE_REQUEST_BUDGET_H_
#define FACTORD_SERVICE_BASE_REQUEST_BUDGET_H_

#include <absl/status/status.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>

#include "kvstore/base/memory.h"

namespace factord::service {

// Records when a client last made progress in sending or receiving. A trickle does not count.
//
// Thread-safe, except for Add.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  Clock::time_point since() const { return since_; }

  void Restart() { since_ = Clock::now(); }

  void Add(size_t bytes) {
    constexpr size_t kStep = 64 << 10;
    bytes_ += bytes;
    if (bytes_ < kStep) return;
    bytes_ = 0;
    Restart();
  }

 private:
  size_t bytes_ = 0;
  std::atomic<Clock::time_point> since_ = Clock::now();
};

class Claim;

// The bytes that calls may hold, each through a Claim. Three rules keep a working client served:
//
// - Part of it is kept for small claims.
// - A claim that waits for its client is evicted when another needs the room, if that client has
//   stalled. A large one also gives way to a small one, and to one that is further along.
// - A large claim that is the only one may exceed the budget, so any request can be served.
//
// Thread-safe.
class RequestBudget {
 public:
  // The budget is a share on top of the models' limit. With `borrows` it also uses part of what the
  // models leave free. In a cluster the cache takes that memory.
  RequestBudget(const kvstore::MemoryBudget& models, bool borrows)
      : models_(models), borrows_(borrows) {}

  // capacity() is for calls and connections together, and limit() is what the connections leave.
  size_t capacity() const;
  size_t limit() const;

  // Changes the bytes charged for connections. It never refuses: a ConnectionLimit bounds them.
  void RecountConnections(size_t old_bytes, size_t new_bytes) {
    connection_bytes_ += new_bytes - old_bytes;
  }

  // Evicts stalled claims from the room that the models have grown into, and hands freed memory
  // back to the system. Call it often, from one thread.
  void Tick();

 private:
  friend class Claim;

  struct Totals {
    void Replace(size_t old_bytes, size_t new_bytes);

    // Returns true if a claim of `bytes`, which these totals already include, may be held.
    bool Allow(size_t bytes, size_t limit) const;

    size_t small = 0;
    size_t large = 0;
  };

  size_t share() const;
  size_t spare() const;
  size_t max_request_bytes() const;

  // Returns the resident bytes that neither the models nor the claims account for.
  int64_t MeasureUnaccounted();

  // These need mutex_. MakeRoom evicts claims only if that frees enough.
  bool MakeRoom(const Claim& claim, size_t bytes, bool forced);
  void Evict(Claim& claim);
  void EvictStalled();
  void Set(Claim& claim, size_t bytes);

  const kvstore::MemoryBudget& models_;
  const bool borrows_;
  std::atomic<size_t> connection_bytes_ = 0;
  int64_t min_unaccounted_ = 0;  // Since the heap was last trimmed.

  std::mutex mutex_;  // Guards the rest, and the state of every claim.
  Totals totals_;
  std::set<Claim*> waiting_;
  size_t released_bytes_ = 0;  // By large claims, since the heap was last trimmed.
};

// One holder's part of the budget, which it gives back when it is destroyed. Thread-safe.
class Claim {
 public:
  explicit Claim(RequestBudget& budget) : budget_(budget) {}
  ~Claim() { Release(); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  // Sets the claim to `bytes`. Fails with RESOURCE_EXHAUSTED, and changes nothing, if there is no
  // room or the claim has been evicted.
  absl::Status Resize(size_t bytes);

  // Acts like Resize, but also fails if the request would take too much even alone.
  absl::Status ResizeForRequest(size_t bytes);

  // Acts like Resize if `may_refuse` is set, and otherwise always succeeds: a write has been
  // applied by now, so its reply must be held.
  absl::Status ResizeForReply(size_t bytes, bool may_refuse);

  // Marks the claim as waiting for its client. It may then be evicted, and its holder must free the
  // memory. `on_evicted` runs on any thread, and must not use the budget. `progress` must outlive
  // the wait.
  void AwaitClient(const Progress& progress, std::function<void()> on_evicted = {});
  bool evicted() const { return evicted_; }

  // Both end the wait and clear an eviction. Release also gives back the bytes.
  void StopWaiting();
  void Release();

 private:
  friend class RequestBudget;

  bool is_stalled(Progress::Clock::time_point now) const;
  void EndWait();  // Needs the budget's mutex.

  RequestBudget& budget_;
  size_t bytes_ = 0;
  const Progress* progress_ = nullptr;  // Only while it waits.
  std::function<void()> on_evicted_;
  std::atomic<bool> evicted_ = false;
};

// Returns the error for a client whose claim is refused or evicted.
absl::Status NoRoomInFlight();

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_REQUEST_BUDGET_H_
