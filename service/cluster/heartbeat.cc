#include "service/cluster/heartbeat.h"

#include <spdlog/spdlog.h>

#include <string_view>
#include <utility>

#include "kvstore/cluster/node.h"
#include "status/errors.h"

namespace factord::service {
namespace {

constexpr std::chrono::milliseconds kFollowInterval{20};
constexpr std::chrono::milliseconds kHeartbeatInterval{200};

// Logs a failure when it begins, and `recovery` when it ends.
void LogChange(absl::Status& last, const absl::Status& status, std::string_view recovery) {
  if (std::exchange(last, status).code() == status.code()) return;
  status.ok() ? spdlog::info("{}", recovery) : spdlog::warn("{}", MessageOf(status));
}

}  // namespace

// A task that fails is tried again at its next tick, and a lasting failure shows as lag.
Heartbeat::Heartbeat(engine::ClusterBackend& cluster, Router& router)
    : survey_(kHeartbeatInterval, [this, &cluster] { Survey(cluster); }),
      follow_(kFollowInterval, [&cluster] { cluster.Follow().IgnoreError(); }),
      leases_(kHeartbeatInterval, [&cluster] { cluster.node().Maintain(); }),
      jobs_(kHeartbeatInterval, [&router] { router.board().Post().IgnoreError(); }),
      forwards_(kHeartbeatInterval, [&router] { router.Tick(); }) {}

void Heartbeat::Survey(engine::ClusterBackend& cluster) {
  kvstore::Valkey& valkey = cluster.node().valkey();
  LogChange(reachable_, valkey.Survey(), "all of Valkey's primaries answer again");
  if (reachable_.ok()) LogChange(writable_, valkey.CheckWritable(), "Valkey takes writes again");
}

}  // namespace factord::service
