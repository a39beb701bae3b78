// Fused kernels that score and step a plain mf on one CPU device, without the executor's matrix for
// every node. The results equal the executor's, except for rounding.

#ifndef FACTORD_ENGINE_KINDS_MF_FUSED_H_
#define FACTORD_ENGINE_KINDS_MF_FUSED_H_

#include <absl/status/statusor.h>

#include <span>

#include "engine/exec/score.h"
#include "engine/graph/inputs.h"
#include "engine/learner/learner.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

bool CanFuseMf(const Learner& learner, const kvstore::ReadView& view);

absl::StatusOr<Scores> ScoreFusedMf(const Learner& learner, const kvstore::ReadView& view,
                                    const Inputs& inputs, size_t examples);

absl::StatusOr<Learned> StepFusedMf(const Learner& learner, const kvstore::ReadView& view,
                                    const Inputs& inputs, std::span<const float> labels);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_MF_FUSED_H_
