// The ledger: a server's durable state that belongs to no single model.

#ifndef FACTORD_ENGINE_CATALOG_LEDGER_H_
#define FACTORD_ENGINE_CATALOG_LEDGER_H_

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/catalog/backend.h"
#include "kvstore/base/recent_requests.h"
#include "kvstore/file/data_directory.h"

namespace factord::engine {

inline constexpr size_t kMaxAliases = 1024;

// Holds the aliases, and the requests that set them or deleted something. Each change rewrites its
// one small file or, in a cluster, its place in the registry.
//
// Thread-safe. Reads never wait for the disk.
class Ledger {
 public:
  explicit Ledger(Backend& backend) : backend_(backend) {}

  // Starts from a stored ledger, keeping only the aliases of `models`, which must be sorted.
  void Load(const storage::v1::Ledger& stored, const std::vector<std::string>& models);

  // Adopts the changes by other servers that the backend has last seen.
  void Follow();

  std::optional<std::string> ModelOf(const std::string& alias) const;
  std::vector<std::string> AliasesOf(const std::string& model) const;
  absl::StatusOr<std::optional<uint64_t>> FindRequest(const kvstore::RequestKey& key) const;

  // A recreated model continues from this version, so that its clients see no version twice.
  uint64_t highest_deleted_version() const;

  // Points an alias at `model`, or removes it if `model` is empty. `find_version` runs with deletes
  // held off, so no alias outlives its model.
  absl::StatusOr<uint64_t> SetAlias(const kvstore::RequestKey& key, const std::string& alias,
                                    const std::string& model,
                                    const std::function<absl::StatusOr<uint64_t>()>& find_version);

  // Records a delete after it has happened, so that deleting works on a full disk. The record takes
  // effect in memory even if writing it fails. `model` is empty unless a model was deleted.
  absl::Status RecordDelete(const storage::v1::Request& request, const std::string& model = {});

  // Brings the file up to date after a RecordDelete that failed. Until then, a new model
  // of the deleted one's name would get its aliases at the next start.
  absl::Status Flush();

 private:
  static constexpr size_t kMaxRequests = 10'000;

  // Runs `change` on the latest ledger, and retries if another node changes that first.
  absl::Status Change(const std::function<absl::Status()>& change);

  // These need change_mutex_.
  void Adopt(const storage::v1::Ledger& stored);
  void AdoptShared();
  storage::v1::Ledger Stored() const;
  absl::Status Publish(const storage::v1::Ledger& stored);

  Backend& backend_;
  std::mutex change_mutex_;  // Held during disk writes. Taken before mutex_.
  bool stale_ = false;       // The file is behind. Guarded by change_mutex_.

  // To read these, hold either mutex. To change them, hold both.
  mutable std::mutex mutex_;
  std::map<std::string, std::string> aliases_;
  kvstore::RecentRequests requests_{kMaxRequests};
  uint64_t highest_deleted_version_ = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_LEDGER_H_
