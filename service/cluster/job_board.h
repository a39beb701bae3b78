#ifndef FACTORD_SERVICE_CLUSTER_JOB_BOARD_H_
#define FACTORD_SERVICE_CLUSTER_JOB_BOARD_H_

#include <absl/status/statusor.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "engine/catalog/cluster_backend.h"
#include "engine/fit/jobs.h"

namespace factord::service {

// The list of a cluster's jobs, which each node posts in Valkey. A job runs on the node that writes
// its model, so it has failed if that node is no longer the writer.
//
// Thread-safe.
class JobBoard {
 public:
  JobBoard(engine::ClusterBackend& cluster, const engine::Jobs& jobs);

  // Posts this node's jobs that have changed, and keeps the leases of their models.
  absl::Status Post();

  // These work like those of engine::Jobs, but cover every node.
  absl::StatusOr<v1::Job> Get(const std::string& id) const;
  absl::StatusOr<std::vector<v1::Job>> List() const;

 private:
  absl::StatusOr<bool> IsWriter(const std::string& address, const std::string& model) const;
  absl::StatusOr<v1::Job> Read(std::string_view posted) const;
  absl::Status ForgetOldJobs() const;

  engine::ClusterBackend& cluster_;
  kvstore::cluster::Node& node_;
  const engine::Jobs& jobs_;
  const std::string key_;
  std::mutex mutex_;
  std::map<std::string, std::string> posted_;  // By id. Guarded by mutex_.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_JOB_BOARD_H_
