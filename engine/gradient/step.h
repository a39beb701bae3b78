// One gradient step of a graph on a batch.

#ifndef FACTORD_ENGINE_GRADIENT_STEP_H_
#define FACTORD_ENGINE_GRADIENT_STEP_H_

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <span>
#include <string>

#include "engine/gradient/learner.h"
#include "engine/graph/inputs.h"
#include "kvstore/update/merge.h"

namespace factord::engine {

// Prepares one optimizer step on the batch's mean loss, for each of the graph's tables that has an
// optimizer and is not frozen. `inputs` must have been checked for training, and `labels`, which
// stand in for theirs, prepared. `input_gradients` names some of its matrices.
absl::StatusOr<Learned> PrepareStep(const GradientLearner& learner, const kvstore::ReadView& view,
                                    const Inputs& inputs, std::span<const float> labels,
                                    const std::set<std::string>& input_gradients = {});

// Computes the same loss and gradients, but takes no step. It releases the view as soon as the rows
// are read.
absl::StatusOr<Learned> Differentiate(const GradientLearner& learner, kvstore::ReadView view,
                                      const Inputs& inputs, std::span<const float> labels,
                                      const std::set<std::string>& input_gradients);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_STEP_H_
