#ifndef FACTORD_ENGINE_LEARNER_TRAIN_H_
#define FACTORD_ENGINE_LEARNER_TRAIN_H_

#include <absl/status/statusor.h>

#include "engine/gradient/step.h"
#include "engine/graph/inputs.h"
#include "engine/learner/learner.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Everything that a batch of events changes, as one write: the model is judged on them, the labels
// are counted, the solver learns, and the history records the pairs.
// `input_gradients` names the matrices whose gradients the caller wants.
absl::StatusOr<Learned> PrepareTrain(const Binding& binding, const kvstore::ReadView& view,
                                     const Inputs& inputs,
                                     const std::set<std::string>& input_gradients = {});

// Whether such a model takes the batch.
absl::Status CheckTrain(const Binding& binding, const Inputs& inputs);

// The loss and the inputs' gradients that PrepareTrain would give. It changes nothing.
absl::StatusOr<Learned> DryRun(const Binding& binding, kvstore::ReadView view, const Inputs& inputs,
                               const std::set<std::string>& input_gradients);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_TRAIN_H_
