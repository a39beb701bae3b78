#ifndef FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_
#define FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_

#include <absl/status/status.h>

#include "service/base/ticker.h"
#include "service/cluster/router.h"

namespace factord::service {

// What a node of a cluster does by the clock, until this is destroyed. Each job has a thread, so
// that one which waits for a failing Valkey server holds up no other.
class Heartbeat {
 public:
  Heartbeat(engine::ClusterBackend& cluster, Router& router);

 private:
  void Survey(engine::ClusterBackend& cluster);

  // As they were last logged.
  absl::Status trouble_;  // In reaching Valkey.
  absl::Status refusal_;  // Of writes.

  Ticker survey_;
  Ticker follow_;
  Ticker leases_;
  Ticker jobs_;
  Ticker forwards_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_HEARTBEAT_H_
