// Locks that starve nobody.

#ifndef FACTORD_KVSTORE_BASE_LOCKS_H_
#define FACTORD_KVSTORE_BASE_LOCKS_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <shared_mutex>

namespace factord::kvstore {

// A reader-writer lock that does not starve writers. A writer holds a turnstile while it waits for
// the current readers, and new readers queue behind it.
class ReadWriteLock {
 public:
  using Shared = std::shared_lock<std::shared_mutex>;

  Shared Share() const {
    const std::lock_guard turnstile(turnstile_);
    return Shared(mutex_);
  }

  // Returns whether a writer is waiting for readers, in which case Share would wait for them too.
  bool has_waiting_writer() const { return has_writer_; }

  // Runs `change` under the exclusive lock.
  template <typename Change>
  void Exclusively(const Change& change) {
    const std::lock_guard turnstile(turnstile_);
    has_writer_ = true;
    const std::lock_guard lock(mutex_);
    has_writer_ = false;
    change();
  }

 private:
  mutable std::mutex turnstile_;
  mutable std::shared_mutex mutex_;
  std::atomic<bool> has_writer_ = false;
};

// A mutex that is taken in the order in which it is asked for.
class FairMutex {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = next_++;
    released_.wait(lock, [&] { return served_ == ticket; });
  }

  bool try_lock() {
    const std::lock_guard lock(mutex_);
    if (served_ != next_) return false;
    ++next_;
    return true;
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    ++served_;
    released_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  uint64_t next_ = 0;
  uint64_t served_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_LOCKS_H_
