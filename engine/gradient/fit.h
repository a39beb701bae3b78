#ifndef FACTORD_ENGINE_GRADIENT_FIT_H_
#define FACTORD_ENGINE_GRADIENT_FIT_H_

#include <absl/status/statusor.h>

#include "engine/data/dataset.h"
#include "engine/learner/fit_context.h"

namespace factord::engine {

// Trains a model on `rows`, in shuffled epochs.
//
// Unless the spec fixes their number, a first run without some of the rows
// finds the epoch after which the error on those stops falling. A second
// run then takes as many over all rows. One seed always gives one result.
absl::StatusOr<kvstore::Contents> FitByGradient(const FitContext& context, const Dataset& rows);

// The same for TASK_RANK, with negatives drawn afresh for each batch.
absl::StatusOr<kvstore::Contents> RankByGradient(const FitContext& context, const PairRows& rows);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_FIT_H_
