// Files that all nodes of a cluster share through Valkey.

#ifndef FACTORD_KVSTORE_CLUSTER_SHARED_FILES_H_
#define FACTORD_KVSTORE_CLUSTER_SHARED_FILES_H_

#include <memory>
#include <optional>

#include "kvstore/base/recent_requests.h"
#include "kvstore/file/file_system.h"
#include "kvstore/valkey/valkey.h"

namespace factord::kvstore::cluster {

// Returns a file system that is `local`, except that the files in the subdirectories of `shared`
// are kept in Valkey, where every node has them. A draft stays local until it is renamed, and a
// file that is renamed to a tombstone is removed.
std::unique_ptr<FileSystem> SharedFiles(FileSystem& local, Path shared, Valkey& valkey);

// If the request with this id's hash has lately removed files of the subdirectory `name`, finishes
// what it may have left, and returns its record.
absl::StatusOr<std::optional<storage::v1::Request>> FinishRemoval(Valkey& valkey,
                                                                  const std::string& name,
                                                                  uint64_t id);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_SHARED_FILES_H_
