// Execution plans: the steps that run a graph on each replica's devices.

#ifndef FACTORD_ENGINE_GRAPH_PLAN_H_
#define FACTORD_ENGINE_GRAPH_PLAN_H_

#include <absl/status/status.h>

#include <vector>

#include "engine/graph/graph.h"
#include "engine/graph/placement.h"
#include "factord/v1/graph.pb.h"

namespace factord::engine {

// Computes a node's value on one device, or copies it there from another.
struct PlanStep {
  size_t node = 0;
  size_t device = 0;           // In ReplicaPlan::devices.
  std::vector<size_t> inputs;  // Earlier steps. Only a copy's is on another device.
  bool copy = false;
};

// The forward pass runs the steps in order, and the backward pass in reverse.
struct ReplicaPlan {
  std::vector<DeviceId> devices;
  std::vector<PlanStep> steps;
  double workload = 1;
};

// The replicas share each training batch.
struct Plan {
  std::vector<ReplicaPlan> replicas;
};

// Puts each node on its group's device, and adds one copy for each value and
// other device that reads it.
Plan MakePlan(const Graph& graph, const Placement& placement);

// A contiguous range of a batch's examples.
struct Slice {
  size_t begin = 0;
  size_t size = 0;
};

// Splits a batch by workload into one slice for each replica, which may be empty. As in MXNet, each
// share is rounded with ties to even, and the last replica takes what is left.
std::vector<Slice> SplitBatch(const Plan& plan, size_t examples);

// These check the size of all the copies that the plan makes, of dense parameters and of a batch's
// values. A graph's own limits count each only once.
absl::Status CheckDenseCopies(const Graph& graph, const Plan& plan);
absl::Status CheckValueCopies(const Graph& graph, const Plan& plan, size_t examples);

v1::Plan DescribePlan(const Graph& graph, const Plan& plan);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRAPH_PLAN_H_
