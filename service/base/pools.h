// The server's thread pools.

#ifndef FACTORD_SERVICE_BASE_POOLS_H_
#define FACTORD_SERVICE_BASE_POOLS_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace factord::service {

// The threads that a piece of work can run on.
enum class Pool {
  kInline,   // On the transport's thread, if that can spare the time.
  kCompute,  // On the pool that also runs every model's writes.
  kDisk,     // On a thread that may wait a moment for the disk or for a write turn.
  kBulk,     // On a thread of low priority that may wait a long time.
  kUpkeep,   // Like kBulk, but only for upkeep, so that no call delays checkpoints.
  kForward,  // For streams that wait for another node, which may be waiting for this one.
};

// The server's worker threads. Thread-safe.
class Pools {
 public:
  explicit Pools(int compute_threads);
  ~Pools();

  // Runs `work` at once if `pool` is kInline or the caller is one of its threads. Otherwise queues
  // it.
  void Run(Pool pool, std::function<void()> work);

  // Queues `work`, even from one of the pool's own threads.
  void Post(Pool pool, std::function<void()> work);

  // Queues `work` behind the earlier work of `lane`, which runs one piece at a time. So a busy
  // model takes one thread of a pool, however much waits for it. An empty `lane` acts like Post.
  void PostInLane(Pool pool, const std::string& lane, std::function<void()> work);

  // Waits for all work, and for the work that it starts.
  void Join();

 private:
  struct Threads;
  using Lane = std::pair<Pool, std::string>;

  void Advance(const Lane& lane);

  std::unique_ptr<Threads> threads_;
  std::mutex mutex_;
  std::map<Lane, std::deque<std::function<void()>>> lanes_;  // Busy ones. Guarded by mutex_.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_POOLS_H_
