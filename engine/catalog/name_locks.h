#ifndef FACTORD_ENGINE_CATALOG_NAME_LOCKS_H_
#define FACTORD_ENGINE_CATALOG_NAME_LOCKS_H_

#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

namespace factord::engine {

// A mutex for each string. Thread-safe.
class NameLocks {
 public:
  class Lock {
   public:
    Lock(NameLocks& locks, std::string name) : locks_(locks), name_(std::move(name)) {
      std::unique_lock lock(locks_.mutex_);
      locks_.released_.wait(lock, [this] { return locks_.held_.insert(name_).second; });
    }

    ~Lock() {
      const std::lock_guard lock(locks_.mutex_);
      locks_.held_.erase(name_);
      locks_.released_.notify_all();
    }

    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    const std::string& name() const { return name_; }

   private:
    NameLocks& locks_;
    const std::string name_;
  };

 private:
  std::mutex mutex_;
  std::set<std::string> held_;  // Guarded by mutex_.
  std::condition_variable released_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_NAME_LOCKS_H_
