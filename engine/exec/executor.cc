#include "engine/exec/executor.h"

#include <algorithm>

#include "status/errors.h"

namespace factord::engine {

Executor::Executor(const BoundGraph& bound, size_t replica, Slice slice, const Wanted& wanted)
    : graph_(bound.graph),
      plan_(bound.plan.replicas[replica]),
      wanted_(wanted),
      slice_(slice),
      workspace_(bound.workspaces[replica].Take()),
      values_(plan_.steps.size()) {}

absl::StatusOr<Executor> Executor::Read(const BoundGraph& bound, size_t replica,
                                        const kvstore::ReadView& view, const Inputs& inputs,
                                        Slice slice, const Wanted& wanted) {
  Executor executor(bound, replica, slice, wanted);
  const bool cached = executor.workspace_->Holds(bound.graph, view.version());
  ASSIGN_OR_RETURN(executor.feed_, ReadFeed(bound.graph, view, inputs, slice, wanted, !cached));
  return executor;
}

absl::Status Executor::Forward(std::span<Executor> replicas) {
  for (Executor& replica : replicas) {
    RETURN_IF_ERROR(replica.workspace_->Prepare(replica.graph_, replica.plan_, replica.feed_));
  }
  RETURN_IF_ERROR(TakeTurns(replicas, /*backward=*/false));
  for (Executor& replica : replicas) {
    const size_t last = replica.values_.size() - 1;
    const Matrix output = replica.ValueOf(last, replica.feed_.examples);
    replica.output_.resize(output.size());
    replica.DeviceOf(last).Download(output, replica.output_);
  }
  for (Executor& replica : replicas) RETURN_IF_ERROR(replica.workspace_->Wait());
  return absl::OkStatus();
}

absl::Status Executor::Backward(std::span<Executor> replicas) {
  for (Executor& replica : replicas) replica.BeginBackward();
  RETURN_IF_ERROR(TakeTurns(replicas, /*backward=*/true));
  for (Executor& replica : replicas) replica.DownloadGradients();
  for (Executor& replica : replicas) RETURN_IF_ERROR(replica.workspace_->Wait());
  return absl::OkStatus();
}

absl::Status Executor::TakeTurns(std::span<Executor> replicas, bool backward) {
  for (Executor& replica : replicas) replica.steps_done_ = 0;
  for (bool more = true; std::exchange(more, false);) {
    for (Executor& replica : replicas) {
      RETURN_IF_ERROR(replica.RunUntilCopy(backward));
      more = more || !replica.in_transit_.empty();
    }
  }
  return absl::OkStatus();
}

// Runs steps until it has begun a copy between devices. The next call ends that copy and goes on.
absl::Status Executor::RunUntilCopy(bool backward) {
  for (; steps_done_ < plan_.steps.size(); ++steps_done_) {
    const size_t step = backward ? plan_.steps.size() - 1 - steps_done_ : steps_done_;
    if (backward && step_gradients_[step].size() == 0) continue;
    if (backward) GatherGradient(step);
    if (!plan_.steps[step].copy) {
      backward ? RunBackward(step) : RunForward(step);
      continue;
    }

    const size_t source = plan_.steps[step].inputs[0];
    Device& from = DeviceOf(backward ? step : source);
    Device& to = DeviceOf(backward ? source : step);
    const Matrix sent = backward ? step_gradients_[step] : values_[source].output;
    if (in_transit_.empty()) {
      in_transit_.resize(sent.size());
      from.Download(sent, in_transit_);
      break;
    }
    RETURN_IF_ERROR(from.Wait());
    const Matrix arrived = to.Upload(in_transit_, sent.width);
    in_transit_.clear();
    if (backward) {
      to.Add(arrived, step_gradients_[source]);
    } else {
      values_[step].output = arrived;
    }
  }
  return absl::OkStatus();
}

Executor::Resident& Executor::ResidentOf(size_t read, DeviceId id) {
  const auto [entry, added] = residents_.try_emplace({read, id});
  if (added) {
    const Parameter& parameter = graph_.reads[read];
    entry->second.value = parameter.ids.empty() ? workspace_->dense(read, id)
                                                : workspace_->device(id).Upload(
                                                      feed_.reads[read].values, parameter.width);
  }
  return entry->second;
}

Matrix Executor::ValueOf(size_t step, size_t rows) {
  const Matrix value = values_[step].output;
  if (RowsOf(step) == rows) return value;  // Distinct ids keep their order.
  const auto [entry, added] = spreads_.try_emplace(step);
  Spread& spread = entry->second;
  if (added) {
    Device& device = DeviceOf(step);
    spread.selection = device.Upload(feed_.spreads.at(NodeOf(step).per_id));
    spread.value = device.Zeros(rows, value.width);
    device.AddProduct(spread.selection, value, Transpose::kNeither, spread.value);
  }
  return spread.value;
}

Matrix Executor::GradientOf(size_t step, size_t rows) {
  if (RowsOf(step) == rows || step_gradients_[step].size() == 0) return step_gradients_[step];
  Matrix& gradient = spreads_.at(step).gradient;
  if (gradient.size() == 0) gradient = DeviceOf(step).Zeros(rows, step_gradients_[step].width);
  return gradient;
}

// Sums the examples' gradients for each distinct id. All readers of the step must have run
// backwards.
void Executor::GatherGradient(size_t step) {
  if (const auto spread = spreads_.extract(step)) {
    DeviceOf(step).AddProduct(spread.mapped().selection, spread.mapped().gradient, Transpose::kLeft,
                              step_gradients_[step]);
  }
}

// Returns true if the step's op should gather its inputs' rows itself, which saves spreading them.
bool Executor::Picks(size_t step) const {
  const std::vector<size_t>& inputs = plan_.steps[step].inputs;
  const auto is_per_id = [&](size_t input) { return !NodeOf(input).per_id.empty(); };
  const auto repeats = [&](size_t input) { return RowsOf(input) != RowsOf(step); };
  return NodeOf(step).signature.picks && std::ranges::all_of(inputs, is_per_id) &&
         std::ranges::any_of(inputs, repeats);
}

void Executor::RunForward(size_t step) {
  const Node& node = NodeOf(step);
  const Feed::NodeData& data = feed_.nodes[plan_.steps[step].node];
  Device& device = DeviceOf(step);

  Operands& values = values_[step];
  const bool picks = Picks(step);
  for (const size_t input : plan_.steps[step].inputs) {
    values.inputs.push_back(picks ? values_[input].output : ValueOf(input, data.rows));
    if (picks) values.picks.push_back(device.Upload(feed_.spreads.at(NodeOf(input).per_id)));
  }
  for (const size_t read : node.reads)
    values.parameters.push_back(ResidentOf(read, IdOf(step)).value);
  if (data.selection.rows() > 0) values.selection = device.Upload(data.selection);
  values.factor = node.signature.factor;
  if (node.signature.embedding) {
    values.output = values.parameters[0];
  } else {
    values.output = node.signature.fed ? device.Upload(data.value, node.signature.width)
                                       : device.Zeros(data.rows, node.signature.width);
  }
  node.op->Forward(device, values);
}

// Allocates only the gradients that lead to a wanted one, and uploads the output's gradient.
void Executor::BeginBackward() {
  for (auto& [place, resident] : residents_) {
    if (!wanted_.tables.contains(graph_.reads[place.first].table)) continue;
    resident.gradient =
        workspace_->device(place.second).Zeros(resident.value.rows, resident.value.width);
  }
  step_gradients_.resize(plan_.steps.size());
  for (size_t step = 0; step < step_gradients_.size(); ++step) {
    const Node& node = NodeOf(step);
    bool needed = node.signature.fed && wanted_.inputs.contains(node.name);
    for (const size_t input : plan_.steps[step].inputs)
      needed = needed || step_gradients_[input].size() > 0;
    for (const Parameter& parameter : node.signature.parameters) {
      needed = needed || wanted_.tables.contains(parameter.table);
    }
    if (!needed) continue;
    step_gradients_[step] = node.signature.embedding && !plan_.steps[step].copy
                                ? ResidentOf(node.reads[0], IdOf(step)).gradient
                                : DeviceOf(step).Zeros(RowsOf(step), node.signature.width);
  }
  const size_t last = step_gradients_.size() - 1;
  const Matrix gradient = GradientOf(last, feed_.examples);
  if (gradient.size() > 0)
    DeviceOf(last).Add(DeviceOf(last).Upload(output_, gradient.width), gradient);
}

void Executor::RunBackward(size_t step) {
  const Node& node = NodeOf(step);
  Operands gradients{.output = step_gradients_[step]};
  for (const size_t input : plan_.steps[step].inputs)
    gradients.inputs.push_back(Picks(step) ? step_gradients_[input]
                                           : GradientOf(input, RowsOf(step)));
  for (const size_t read : node.reads)
    gradients.parameters.push_back(ResidentOf(read, IdOf(step)).gradient);
  node.op->Backward(DeviceOf(step), values_[step], gradients);

  if (!node.signature.fed) return;
  kvstore::Floats& gradient = gradients_.inputs[node.name];
  gradient.resize(gradients.output.size());
  DeviceOf(step).Download(gradients.output, gradient);
}

void Executor::DownloadGradients() {
  // Every size comes first, since a download's target must not move.
  std::map<std::pair<size_t, DeviceId>, size_t> offsets;
  for (const auto& [place, resident] : residents_) {
    if (resident.gradient.size() == 0) continue;
    kvstore::Rows& rows = gradients_.tables[graph_.reads[place.first].table];
    const std::vector<kvstore::Id>& ids = feed_.reads[place.first].ids;
    rows.ids.insert(rows.ids.end(), ids.begin(), ids.end());
    offsets[place] = rows.values.size();
    rows.values.resize(rows.values.size() + resident.gradient.size());
  }
  for (const auto& [place, offset] : offsets) {
    const Matrix gradient = residents_[place].gradient;
    const std::span<float> values = gradients_.tables[graph_.reads[place.first].table].values;
    workspace_->device(place.second).Download(gradient, values.subspan(offset, gradient.size()));
  }
}

}  // namespace factord::engine
