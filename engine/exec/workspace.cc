#include "engine/exec/workspace.h"

#include <algorithm>

#include "engine/device/fallback.h"
#include "status/errors.h"

namespace factord::engine {

absl::Status Workspace::Prepare(const Graph& graph, const ReplicaPlan& plan, const Feed& feed) {
  if (Holds(graph, feed.version)) return absl::OkStatus();
  graph_ = nullptr;
  dense_.clear();
  for (const DeviceId id : plan.devices) {
    if (streams_.contains(id)) continue;
    ASSIGN_OR_RETURN(auto opened, Device::Open(id));
    streams_[id].device = std::move(opened);
  }
  for (auto& [id, stream] : streams_) stream.device->Release(stream.after_dense = 0);

  for (const PlanStep& step : plan.steps) {
    if (step.copy) continue;
    const DeviceId id = plan.devices[step.device];
    for (const size_t read : graph.nodes[step.node].reads) {
      if (!graph.reads[read].ids.empty() || dense_.contains({read, id})) continue;
      dense_[{read, id}] = device(id).Upload(feed.reads[read].values, graph.reads[read].width);
    }
  }
  for (auto& [id, stream] : streams_) stream.after_dense = stream.device->mark();
  graph_ = &graph;
  version_ = feed.version;
  return absl::OkStatus();
}

absl::Status Workspace::Wait() {
  for (auto& [id, stream] : streams_) RETURN_IF_ERROR(stream.device->Wait());
  return absl::OkStatus();
}

bool Workspace::HasLostGpu() const {
  return std::ranges::any_of(streams_,
                             [](const auto& open) { return IsLost(open.second.device->id()); });
}

bool Workspace::Reset() {
  for (auto& [id, stream] : streams_) {
    if (!stream.device->idle()) return false;
    stream.device->Release(stream.after_dense);
  }
  return true;
}

Workspaces::Lease Workspaces::Take() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty() && idle_.back()->HasLostGpu()) idle_.pop_back();
  if (idle_.empty()) {
    idle_.reserve(lent_ + 1);
    idle_.push_back(std::make_unique<Workspace>());
  }
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  ++lent_;
  return lease;
}

void Workspaces::GiveBack::operator()(Workspace* workspace) const {
  std::unique_ptr<Workspace> owned(workspace);
  const bool sound = owned->Reset();
  const std::lock_guard lock(owner->mutex_);
  --owner->lent_;
  // After a failure the others go too, since their memory may be what the next run needs.
  sound ? owner->idle_.push_back(std::move(owned)) : owner->idle_.clear();
}

}  // namespace factord::engine
