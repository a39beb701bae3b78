#ifndef FACTORD_ENGINE_GRAPH_PLACEMENT_H_
#define FACTORD_ENGINE_GRAPH_PLACEMENT_H_

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/device/device_id.h"
#include "engine/device/fallback.h"
#include "factord/v1/graph.pb.h"

namespace factord::engine {

struct ReplicaDevices {
  std::map<std::string, DeviceId> groups;  // All of them.
  double workload = 1;
  std::optional<CpuFallback> auto_fallback;  // Why "auto" passed over a GPU.
};

// Every form of a v1::Placement comes to this: one entry a replica.
using Placement = std::vector<ReplicaDevices>;

// A model's groups, each with the name of the device that it takes if it is left out. One
// with an empty name is on the CPU as long as no group is mapped.
using Groups = std::map<std::string, std::string>;

// What `replicas` means when it is absent.
int DefaultReplicas(const v1::Placement& placement);

// An error lists the groups or the devices that exist.
absl::StatusOr<Placement> FindDevices(const v1::Placement& resolved, const Groups& groups);

// Why the CPU does work that the placement meant for a GPU, if it does.
std::optional<CpuFallback> FindCpuFallback(const Placement& placement);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRAPH_PLACEMENT_H_
