#include "engine/kinds/mf/fused.h"

#include <algorithm>

#include "engine/kinds/dot_product/mean.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/learner/family.h"
#include "engine/math/kernels.h"
#include "kvstore/base/distinct_ids.h"
#include "kvstore/update/merger.h"
#include "kvstore/update/push.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Floats;
using kvstore::Id;
using kvstore::ReadView;

// Reads one side's rows, with zeros for the absent ones. Adds its biases to the
// scores, marks its unknown ids, and returns its weights.
absl::StatusOr<Floats> ReadSideToScore(const ReadView& view, const Inputs& inputs, SideNames names,
                                       size_t width, Scores& scores) {
  const std::span<const Id> ids = inputs.ids(names.ids);
  Floats weights(ids.size() * width);
  Floats biases(ids.size());
  ASSIGN_OR_RETURN(const auto no_weights, view.ReadWeights(names.weights, ids, weights));
  ASSIGN_OR_RETURN(const auto no_bias, view.ReadWeights(names.biases, ids, biases));

  for (const uint32_t row : no_weights) {
    std::fill_n(&weights[row * width], width, 0);
    if (!std::ranges::binary_search(no_bias, row)) continue;
    if (ids.size() == 1) scores.known.assign(scores.known.size(), false);
    scores.known[row] = false;
  }
  for (const uint32_t row : no_bias) biases[row] = 0;
  for (size_t i = 0; i < scores.values.size(); ++i) {
    scores.values[i] += biases[ids.size() == 1 ? 0 : i];
  }
  return weights;
}

// The records of one side's distinct ids, and room for their gradients.
struct Side {
  std::vector<uint32_t> positions;
  kvstore::RowUpdate weights;
  kvstore::RowUpdate biases;
  Floats weight_gradients;
  Floats bias_gradients;

  MfSide ForKernel() {
    const size_t rows = weights.ids.size();
    return {positions,
            weights.records,
            weights.records.size() / rows,
            biases.records,
            biases.records.size() / rows,
            weight_gradients,
            bias_gradients};
  }
};

absl::StatusOr<Side> ReadSideToTrain(const ReadView& view, const Inputs& inputs, SideNames names,
                                     size_t width) {
  kvstore::DistinctIds distinct = inputs.DistinctIds(names.ids);
  Side side{.positions = std::move(distinct.positions),
            .weight_gradients = Floats(distinct.ids.size() * width, 0),
            .bias_gradients = Floats(distinct.ids.size(), 0)};
  ASSIGN_OR_RETURN(side.weights, view.ReadRecords(names.weights, std::move(distinct.ids)));
  ASSIGN_OR_RETURN(side.biases,
                   view.ReadRecords(names.biases, side.weights.ids, side.weights.slots));
  return side;
}

// Steps each update's records in place with its gradient.
absl::Status ApplySteps(const ReadView& view, std::span<kvstore::RowUpdate> updates,
                        std::span<const Floats* const> gradients) {
  std::vector<const v1::Table*> tables;
  for (const kvstore::RowUpdate& update : updates) {
    ASSIGN_OR_RETURN(tables.emplace_back(), view.FindTable(update.table));
  }
  const std::vector<kvstore::Step> steps = kvstore::NextSteps(view, tables);
  for (size_t i = 0; i < updates.size(); ++i) {
    kvstore::ApplyStep(steps[i], tables[i]->spec().width(), *gradients[i], updates[i].records);
    ++updates[i].steps;
  }
  return absl::OkStatus();
}

}  // namespace

bool CanFuseMf(const Learner& learner, const ReadView& view) {
  if (!learner.spec().frozen().tables().empty()) return false;
  const absl::StatusOr<Placement>& placement = learner.buckets()->placement();
  if (!placement.ok() || placement->size() != 1) return false;
  const DeviceId device = placement->front().groups.at(kDenseGroup);
  if (device.gpu || device != placement->front().groups.at(kEmbeddingGroup)) return false;
  for (const char* name : {kUserWeight, kItemWeight, kUserBias, kItemBias}) {
    const absl::StatusOr<const v1::Table*> table = view.FindTable(name);
    if (!table.ok() || !kvstore::KeepsLoneGradient((*table)->spec().merger())) return false;
  }
  const absl::StatusOr<const v1::Table*> mean = view.FindTable(kMean);
  return mean.ok() && !(*mean)->spec().has_optimizer();
}

absl::StatusOr<Scores> ScoreFusedMf(const Learner& learner, const ReadView& view,
                                    const Inputs& inputs, size_t examples) {
  const size_t width = learner.spec().factors();
  ASSIGN_OR_RETURN(const float mean, ReadMean(view));
  Scores scores{Floats(examples, mean), std::vector<bool>(examples, true), view.version()};
  ASSIGN_OR_RETURN(const Floats users, ReadSideToScore(view, inputs, kUserSide, width, scores));
  ASSIGN_OR_RETURN(const Floats items, ReadSideToScore(view, inputs, kItemSide, width, scores));
  AddRowDots(width, users, items, scores.values);
  return scores;
}

absl::StatusOr<Learned> StepFusedMf(const Learner& learner, const ReadView& view,
                                    const Inputs& inputs, std::span<const float> labels) {
  const size_t width = learner.spec().factors();
  ASSIGN_OR_RETURN(const float mean, ReadMean(view));
  ASSIGN_OR_RETURN(Side users, ReadSideToTrain(view, inputs, kUserSide, width));
  ASSIGN_OR_RETURN(Side items, ReadSideToTrain(view, inputs, kItemSide, width));
  const double squares = AddMfGradients(width, mean, labels, users.ForKernel(), items.ForKernel());

  Learned learned{.loss = squares / static_cast<double>(labels.size())};
  std::vector<const Floats*> gradients;
  for (Side* side : {&users, &items}) {
    learned.batch.rows.push_back(std::move(side->weights));
    learned.batch.rows.push_back(std::move(side->biases));
    gradients.insert(gradients.end(), {&side->weight_gradients, &side->bias_gradients});
  }
  RETURN_IF_ERROR(ApplySteps(view, learned.batch.rows, gradients));
  return learned;
}

}  // namespace factord::engine
