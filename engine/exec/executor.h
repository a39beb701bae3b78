// The executor, which runs a graph's forward and backward passes on its devices.

#ifndef FACTORD_ENGINE_EXEC_EXECUTOR_H_
#define FACTORD_ENGINE_EXEC_EXECUTOR_H_

#include <absl/status/statusor.h>

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/exec/buckets.h"
#include "engine/exec/feed.h"

namespace factord::engine {

// The gradients of a backward pass, in host memory, by the name of the table or input.
struct Gradients {
  std::map<std::string, kvstore::Rows> tables;  // Where nodes share one, an id can repeat.
  std::map<std::string, kvstore::Floats> inputs;
};

// Runs one replica on a slice of at least one example. Call Read, Forward and then, to train,
// Backward. It borrows its arguments, but needs the view only during Read.
class Executor {
 public:
  static absl::StatusOr<Executor> Read(const BoundGraph& bound, size_t replica,
                                       const kvstore::ReadView& view, const Inputs& inputs,
                                       Slice slice, const Wanted& wanted);

  // Both run all replicas on the calling thread. Whenever one has to wait for a device, the next
  // queues work on its own devices, so their GPUs compute in parallel.
  static absl::Status Forward(std::span<Executor> replicas);
  static absl::Status Backward(std::span<Executor> replicas);

  // Holds the graph's output after Forward. Overwrite it with its gradient before Backward.
  kvstore::Floats& output() { return output_; }

  Slice slice() const { return slice_; }
  std::vector<bool>& known() { return feed_.known; }
  Gradients& gradients() { return gradients_; }

 private:
  // A parameter's copy on one device, shared by all the nodes there that read it.
  struct Resident {
    Matrix value;
    Matrix gradient;
  };

  // A value with a row for each distinct id, expanded to a row for each example.
  struct Spread {
    SparseMatrix selection;
    Matrix value;
    Matrix gradient;
  };

  Executor(const BoundGraph& bound, size_t replica, Slice slice, const Wanted& wanted);

  static absl::Status TakeTurns(std::span<Executor> replicas, bool backward);
  absl::Status RunUntilCopy(bool backward);

  const Node& NodeOf(size_t step) const { return graph_.nodes[plan_.steps[step].node]; }
  DeviceId IdOf(size_t step) const { return plan_.devices[plan_.steps[step].device]; }
  Device& DeviceOf(size_t step) const { return workspace_->device(IdOf(step)); }
  size_t RowsOf(size_t step) const { return feed_.nodes[plan_.steps[step].node].rows; }
  Resident& ResidentOf(size_t read, DeviceId id);

  // These return a step's value, or its gradient, for a reader that has `rows` rows.
  Matrix ValueOf(size_t step, size_t rows);
  Matrix GradientOf(size_t step, size_t rows);
  void GatherGradient(size_t step);
  bool Picks(size_t step) const;

  void RunForward(size_t step);
  void BeginBackward();
  void RunBackward(size_t step);
  void DownloadGradients();

  const Graph& graph_;
  const ReplicaPlan& plan_;
  const Wanted& wanted_;
  const Slice slice_;
  Workspaces::Lease workspace_;
  Feed feed_;

  std::map<std::pair<size_t, DeviceId>, Resident> residents_;  // By index in Graph::reads.
  std::vector<Operands> values_;                               // By step.
  std::vector<Matrix> step_gradients_;  // By step, at its output. Empty if unwanted.
  std::map<size_t, Spread> spreads_;    // By step.

  size_t steps_done_ = 0;
  kvstore::Floats in_transit_;  // Copies go through the host. Empty between them.

  kvstore::Floats output_;
  Gradients gradients_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_EXECUTOR_H_
