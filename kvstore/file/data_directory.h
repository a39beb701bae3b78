#ifndef FACTORD_KVSTORE_FILE_DATA_DIRECTORY_H_
#define FACTORD_KVSTORE_FILE_DATA_DIRECTORY_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "factord/storage/v1/record.pb.h"
#include "kvstore/file/model_directory.h"

namespace factord::kvstore {

// The layout of a server's files, and the lock that keeps other servers out of them.
//
//   lock
//   ledger                       aliases, and what is remembered of deletes
//   models/MODEL/                a ModelDirectory
//   checkpoints/MODEL/NAME.ckpt  named checkpoints, which outlive their model
//
// Names are checked here, so that none can lead out of the directory.
class DataDirectory {
 public:
  // Opens the directory for a server: creates it if need be, makes it private, and clears away what
  // a crash left. A directory of a newer format is refused and left untouched.
  static absl::StatusOr<DataDirectory> Open(FileSystem& files, const Path& root);

  // Locks a directory that exists, and does none of Open's other work.
  static absl::StatusOr<DataDirectory> OpenExisting(FileSystem& files, const Path& root);

  // Returns the directory that holds all models' named checkpoints.
  static Path CheckpointsIn(const Path& root);

  FileSystem& files() const { return files_; }
  const Path& root() const { return root_; }

  absl::StatusOr<storage::v1::Ledger> ReadLedger() const;
  absl::Status PublishLedger(const storage::v1::Ledger& ledger) const;

  absl::StatusOr<ModelDirectory> Model(const std::string& model) const;
  absl::StatusOr<Path> CheckpointDirectory(const std::string& model) const;

  // Returns the path of a named checkpoint or an automatic one.
  absl::StatusOr<Path> CheckpointPath(const std::string& model, const std::string& name) const;

  // These three return sorted names.
  absl::StatusOr<std::vector<std::string>> ListModels() const;
  absl::StatusOr<std::vector<std::string>> ListModelsWithCheckpoints() const;
  absl::StatusOr<std::vector<std::string>> ListCheckpoints(const std::string& model) const;

 private:
  DataDirectory(FileSystem& files, Path root, std::unique_ptr<File> lock)
      : files_(files), root_(std::move(root)), lock_(std::move(lock)) {}

  static absl::StatusOr<DataDirectory> Lock(FileSystem& files, const Path& root);
  absl::Status Prepare() const;
  absl::Status UpgradeLedger() const;
  absl::Status MakeRootPrivate() const;
  absl::Status Settle(const Path& directory) const;

  FileSystem& files_;
  Path root_;
  std::unique_ptr<File> lock_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_FILE_DATA_DIRECTORY_H_
