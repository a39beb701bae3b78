#include "service/cluster/heartbeat.h"

#include <spdlog/spdlog.h>

#include <string_view>
#include <utility>

#include "kvstore/cluster/node.h"
#include "status/errors.h"

namespace factord::service {
namespace {

constexpr std::chrono::milliseconds kFollowPause{20};
constexpr std::chrono::milliseconds kBeat{200};

// Logs a failure when it begins, and `recovery` when it ends.
void LogChange(absl::Status& last, const absl::Status& status, std::string_view recovery) {
  if (std::exchange(last, status).code() == status.code()) return;
  status.ok() ? spdlog::info("{}", recovery) : spdlog::warn("{}", MessageOf(status));
}

}  // namespace

// Each is tried again at the next beat, and a lasting failure shows as lag.
Heartbeat::Heartbeat(engine::ClusterBackend& cluster, Router& router)
    : survey_(kBeat, [this, &cluster] { Survey(cluster); }),
      follow_(kFollowPause, [&cluster] { cluster.Follow().IgnoreError(); }),
      leases_(kBeat, [&cluster] { cluster.node().Maintain(); }),
      jobs_(kBeat, [&router] { router.board().Post().IgnoreError(); }),
      forwards_(kBeat, [&router] { router.Tick(); }) {}

void Heartbeat::Survey(engine::ClusterBackend& cluster) {
  kvstore::Valkey& valkey = cluster.node().valkey();
  LogChange(trouble_, valkey.Survey(), "all of Valkey's primaries answer again");
  if (trouble_.ok()) LogChange(refusal_, valkey.CheckWritable(), "Valkey takes writes again");
}

}  // namespace factord::service
