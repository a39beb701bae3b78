// The directory of one embedded model.

#ifndef FACTORD_KVSTORE_FILE_MODEL_DIRECTORY_H_
#define FACTORD_KVSTORE_FILE_MODEL_DIRECTORY_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "factord/storage/v1/record.pb.h"
#include "kvstore/file/file_system.h"

namespace factord::kvstore {

// These convert between a version and the name of its automatic checkpoint.
std::string AutomaticName(uint64_t version);
std::optional<uint64_t> AutomaticVersion(std::string_view name);

// The layout of one model's files.
//
//   manifest           which of the others make up the model
//   auto-VERSION.ckpt  automatic checkpoints
//   NUMBER.log         the writes since the latest of them
struct ModelDirectory {
  Path CheckpointPath(uint64_t version) const;
  Path LogPath(uint64_t number) const;

  absl::StatusOr<storage::v1::Manifest> ReadManifest() const;
  absl::Status PublishManifest(const storage::v1::Manifest& manifest) const;

  // These return the checkpoints' versions and the logs' numbers, in ascending order.
  absl::StatusOr<std::vector<uint64_t>> ListCheckpoints() const;
  absl::StatusOr<std::vector<uint64_t>> ListLogs() const;

  FileSystem& files;
  Path path;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_FILE_MODEL_DIRECTORY_H_
