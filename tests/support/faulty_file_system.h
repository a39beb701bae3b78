#ifndef FACTORD_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_
#define FACTORD_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kvstore/file/file_system.h"

namespace factord::kvstore {

// A disk in memory that knows what has been synced, and can fail any call. Paths are
// absolute. Thread-safe.
class FaultyFileSystem final : public FileSystem {
 public:
  // Runs before each call, such as "write" or "sync". An error is the call's result,
  // though a write still stores half of its bytes.
  using Hook = std::function<absl::Status(std::string_view call, const Path& path)>;

  FaultyFileSystem();

  void set_hook(Hook hook);

  // Writes fail once the files would hold more than this.
  void set_capacity(size_t bytes);
  size_t used() const;

  // Returns the disk as the next process would find it. What was unsynced still is.
  std::unique_ptr<FaultyFileSystem> AfterKill() const;

  // Returns the disk after a power cut. With seed 0 nothing unsynced survives. With another, each
  // unsynced sector and each unsynced change to a directory does or does not, whatever their order.
  std::unique_ptr<FaultyFileSystem> AfterPowerCut(uint64_t seed = 0) const;

  // These read and write a whole file. Put is synced at once.
  std::string Get(const Path& path);
  void Put(const Path& path, const std::string& bytes);

  absl::StatusOr<std::unique_ptr<File>> Open(const Path& path, Mode mode) override;
  absl::StatusOr<bool> Exists(const Path& path) override;
  absl::StatusOr<std::vector<std::string>> List(const Path& directory) override;
  absl::Status MakeDirectory(const Path& path) override;
  absl::Status Rename(const Path& from, const Path& to) override;
  absl::Status Remove(const Path& path) override;
  absl::Status SyncDirectory(const Path& path) override;

 private:
  struct Node;
  class OpenFile;

  absl::Status Enter(std::string_view call, const Path& path) const;
  std::shared_ptr<Node> Find(const Path& path) const;

  mutable std::mutex mutex_;
  Hook hook_;
  size_t capacity_ = std::numeric_limits<size_t>::max();
  std::shared_ptr<Node> root_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_
