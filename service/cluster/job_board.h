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

// The jobs of all the nodes of a cluster, which each posts in Valkey. A job runs on the node that
// writes its model, so one whose node no longer does has failed.
//
// Thread-safe.
class JobBoard {
 public:
  JobBoard(engine::ClusterBackend& cluster, const engine::Jobs& jobs);

  // Posts what has changed of this node's jobs, and keeps the leases of their models.
  absl::Status Post();

  // As Jobs'.
  absl::StatusOr<v1::Job> Get(const std::string& id) const;
  absl::StatusOr<std::vector<v1::Job>> List() const;

 private:
  absl::StatusOr<bool> Writes(const std::string& address, const std::string& model) const;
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
