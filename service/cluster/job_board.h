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
// its model, so it has ended if that node is no longer the writer. Whoever finds it so first makes
// sure that it cannot publish, and only then reports it as failed.
//
// Thread-safe.
class JobBoard {
 public:
  JobBoard(engine::ClusterBackend& cluster, engine::Jobs& jobs);

  // Posts this node's jobs that have changed, keeps the leases of their models, and stops those
  // that have been reported as failed.
  absl::Status Post();

  // These work like those of engine::Jobs, but cover every node.
  absl::StatusOr<v1::Job> Get(const std::string& id) const;
  absl::StatusOr<std::vector<v1::Job>> List() const;

 private:
  absl::StatusOr<bool> IsAlive(const v1::Job& job, const std::string& address) const;
  void Tend(const v1::Job& job);
  absl::StatusOr<v1::Job> Read(std::string_view posted) const;
  absl::Status ForgetOldJobs() const;

  engine::ClusterBackend& cluster_;
  kvstore::cluster::Node& node_;
  engine::Jobs& jobs_;
  const std::string key_;
  std::mutex mutex_;
  std::map<std::string, std::string> posted_;  // By id. Guarded by mutex_.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_JOB_BOARD_H_
