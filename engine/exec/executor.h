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

// In host memory, and by name.
struct Gradients {
  std::map<std::string, kvstore::Rows> tables;  // Where nodes share one, an id can repeat.
  std::map<std::string, kvstore::Floats> inputs;
};

// One replica's run on at least one example: Read, Forward and then, to train, Backward.
// It borrows its arguments, but is done with the view after Read.
class Executor {
 public:
  static absl::StatusOr<Executor> Read(const BoundGraph& bound, size_t replica,
                                       const kvstore::ReadView& view, const Inputs& inputs,
                                       Slice slice, const Wanted& wanted);

  // Replicas take turns on the calling thread: whenever one has to wait for a device, the
  // next gives its own devices work. So their GPUs compute side by side.
  static absl::Status Forward(std::span<Executor> replicas);
  static absl::Status Backward(std::span<Executor> replicas);

  // The value of the graph's output. Backward expects the gradient there in its place.
  kvstore::Floats& output() { return output_; }

  Slice slice() const { return slice_; }
  std::vector<bool>& known() { return feed_.known; }
  Gradients& gradients() { return gradients_; }

 private:
  // A parameter on one device, which all its nodes there share.
  struct Resident {
    Matrix value;
    Matrix gradient;
  };

  // A value that has a row for each distinct id, with one for each example.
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

  // A step's value, or the gradient there, for a reader that has this many rows.
  Matrix ValueOf(size_t step, size_t rows);
  Matrix SlopeOf(size_t step, size_t rows);
  void GatherSlope(size_t step);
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
  std::vector<Matrix> slopes_;        // By step: the gradient at its output, or empty if unwanted.
  std::map<size_t, Spread> spreads_;  // By step.

  size_t steps_done_ = 0;
  kvstore::Floats in_transit_;  // Copies go through the host. Empty between them.

  kvstore::Floats output_;
  Gradients gradients_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_EXECUTOR_H_
