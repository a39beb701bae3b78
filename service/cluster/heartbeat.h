#ifndef FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_
#define FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_

#include <absl/status/status.h>

#include "service/base/ticker.h"
#include "service/cluster/router.h"

namespace factord::service {

// Runs a cluster node's periodic tasks until it is destroyed. Each task has its own thread, so that
// one which waits for a failing Valkey server delays no other.
class Heartbeat {
 public:
  Heartbeat(engine::ClusterBackend& cluster, Router& router);

 private:
  void Survey(engine::ClusterBackend& cluster);

  // The results that were last logged.
  absl::Status reachable_;
  absl::Status writable_;

  Ticker survey_;
  Ticker follow_;
  Ticker leases_;
  Ticker jobs_;
  Ticker forwards_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_
