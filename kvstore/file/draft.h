// Atomic creation and removal of files and directories. They are built under a temporary name, as a
// draft, and renamed when whole, and they become drafts again before they are removed. So a crash
// leaves only drafts half done, and the next start removes them.

#ifndef FACTORD_KVSTORE_FILE_DRAFT_H_
#define FACTORD_KVSTORE_FILE_DRAFT_H_

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string_view>

#include "factord/storage/v1/record.pb.h"
#include "kvstore/file/file_system.h"

namespace factord::kvstore {

// Returns a new name in `directory`, which no model or checkpoint can have.
Path DraftPath(const Path& directory);

bool IsDraft(std::string_view name);

// A draft that is being deleted. Its name spells out the request, so that the one
// rename both deletes and remembers, and needs no room on the disk.
struct Tombstone {
  // Parses a draft's name, and returns nothing if the draft is not a tombstone.
  static std::optional<Tombstone> At(const Path& draft);

  Path path;
  storage::v1::Request request;
};

// Renames `doomed` to a tombstone, durably. After a failed sync it is back in its place,
// unless a power cut says otherwise.
absl::StatusOr<Tombstone> RenameToTombstone(FileSystem& files, const Path& doomed,
                                            const storage::v1::Request& request);

// A new file, which is removed unless it is published.
class Draft {
 public:
  static absl::StatusOr<Draft> Create(FileSystem& files, const Path& directory);

  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  File& file() const { return *file_; }

  // Syncs the file, renames it within its directory, and syncs the directory.
  absl::Status Publish(const Path& path) &&;

  // Removes the file's name, and returns the file, still open.
  std::unique_ptr<File> Unlink() &&;

 private:
  Draft(FileSystem& files, std::unique_ptr<File> file) : files_(files), file_(std::move(file)) {}

  FileSystem& files_;
  std::unique_ptr<File> file_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_FILE_DRAFT_H_
