#ifndef FACTORD_ENGINE_KINDS_ALS_FIT_H_
#define FACTORD_ENGINE_KINDS_ALS_FIT_H_

#include <absl/status/statusor.h>

#include "engine/data/dataset.h"
#include "engine/learner/fit_context.h"
#include "engine/learner/learner.h"

namespace factord::engine {

// About the most memory that FitByAls takes, with the model that it returns.
size_t BytesToFitByAls(const v1::ModelSpec& spec, size_t pairs, size_t ids);

// Short runs without some of the rows choose the settings and the sweeps that the spec leaves open.
// A last run then takes all rows. One seed always gives one result.
absl::StatusOr<kvstore::Contents> FitByAls(const Learner& learner, const FitContext& context,
                                           const PairRows& rows);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_ALS_FIT_H_
