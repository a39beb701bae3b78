// The queue that serializes a model's writes. A task's time at the front of it is its turn.

#ifndef FACTORD_KVSTORE_STORE_WRITE_QUEUE_H_
#define FACTORD_KVSTORE_STORE_WRITE_QUEUE_H_

#include <absl/status/status.h>

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <variant>

namespace factord::kvstore {

// An executor that runs a function, at once or later, on a thread that may compute for a while.
using Runner = std::function<void(std::function<void()>)>;

// A queue that runs tasks one at a time and in order. A task that waits for its turn holds no
// thread.
//
// Thread-safe. Must be owned by a shared_ptr.
class WriteQueue : public std::enable_shared_from_this<WriteQueue> {
 public:
  using Task = std::function<void()>;

  static constexpr size_t kMaxWaiting = 1024;

  explicit WriteQueue(Runner runner) : runner_(std::move(runner)) {}

  // Queues a task, or returns false if kMaxWaiting tasks are waiting already.
  bool Add(Task task) { return Enqueue(std::move(task)); }

 private:
  friend class WriteTurn;

  using Entry = std::variant<Task, std::promise<void>>;

  // Blocks until the caller's turn, which lasts until Resume.
  void Pause();
  void Resume();

  bool Enqueue(Entry entry);
  void Drain();

  const Runner runner_;
  std::mutex mutex_;
  std::deque<Entry> entries_;  // Guarded by mutex_.
  bool busy_ = false;          // Guarded by mutex_. Draining or paused.
};

// A scope that waits for a turn in the queue and holds it. It is for bulk work, on a thread that is
// not the runner's.
class WriteTurn {
 public:
  explicit WriteTurn(WriteQueue& queue) : queue_(queue) { queue_.Pause(); }
  ~WriteTurn() { queue_.Resume(); }
  WriteTurn(const WriteTurn&) = delete;
  WriteTurn& operator=(const WriteTurn&) = delete;

  // Runs `work`. If `live`, it releases the turn meanwhile so that other tasks can run.
  absl::Status Yield(bool live, const std::function<absl::Status()>& work);

 private:
  WriteQueue& queue_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_STORE_WRITE_QUEUE_H_
