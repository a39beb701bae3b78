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

// Where work runs.
enum class Pool {
  kInline,   // On the transport's thread, if that can spare the time.
  kCompute,  // On the pool that also runs every model's writes.
  kDisk,     // On a thread that may wait a moment for the disk or for a write turn.
  kBulk,     // The same for a long while, and at a low priority.
  kUpkeep,   // The same for automatic checkpoints, so that no call can hold them up.
  kForward,  // For streams that wait for another node, which may be waiting for this one.
};

// The server's worker threads. Thread-safe.
class Pools {
 public:
  explicit Pools(int compute_threads);
  ~Pools();

  // On one of the pool's own threads, or with kInline, `work` runs at once.
  void Run(Pool pool, std::function<void()> work);

  // Queues `work`, even from one of the pool's own threads.
  void Post(Pool pool, std::function<void()> work);

  // The same, but a lane's work runs one piece after another. So however much of it waits
  // for one busy model, it takes one thread of a pool. The empty name is no lane.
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
