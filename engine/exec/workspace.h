// The device state that a replica reuses between runs.

#ifndef FACTORD_ENGINE_EXEC_WORKSPACE_H_
#define FACTORD_ENGINE_EXEC_WORKSPACE_H_

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/device/device.h"
#include "engine/exec/feed.h"
#include "engine/graph/plan.h"

namespace factord::engine {

// Keeps a stream open on each of a replica's devices, and caches there the dense parameters of the
// last graph and version that it ran. Not thread-safe.
class Workspace {
 public:
  // Returns true if the cached parameters are those of `graph` at `version`. Version 0 never
  // matches: it stands for contents outside a store, which change without a new version.
  bool Holds(const Graph& graph, uint64_t version) const {
    return &graph == graph_ && version == version_ && version != 0;
  }

  // Opens the plan's devices, and uploads the feed's dense parameters unless it Holds them.
  absl::Status Prepare(const Graph& graph, const ReplicaPlan& plan, const Feed& feed);

  Device& device(DeviceId id) const { return *streams_.at(id).device; }
  Matrix dense(size_t read, DeviceId id) const { return dense_.at({read, id}); }

  absl::Status Wait();

  bool HasLostGpu() const;

  // Frees what a run has allocated. Returns false if the run broke off, in which case the workspace
  // cannot be used again.
  bool Reset();

 private:
  struct OpenDevice {
    std::unique_ptr<Device> device;
    size_t after_dense = 0;  // A mark.
  };

  std::map<DeviceId, OpenDevice> streams_;
  std::map<std::pair<size_t, DeviceId>, Matrix> dense_;  // By index in Graph::reads.
  const Graph* graph_ = nullptr;
  uint64_t version_ = 0;
};

// A pool of one replica's workspaces, which grows to the number of concurrent runs. Thread-safe.
class Workspaces {
 public:
  struct GiveBack {
    Workspaces* owner;
    void operator()(Workspace* workspace) const;
  };
  using Lease = std::unique_ptr<Workspace, GiveBack>;

  Lease Take();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;  // It has room for those that are lent.
  size_t lent_ = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_WORKSPACE_H_
