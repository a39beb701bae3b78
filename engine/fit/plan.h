#ifndef FACTORD_ENGINE_FIT_PLAN_H_
#define FACTORD_ENGINE_FIT_PLAN_H_

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "engine/learner/learner.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// The model that a Fit will build.
struct FitPlan {
  Binding binding;
  kvstore::WriteBatch first_write;
  std::vector<std::string> kept_tables;    // The user's own, which the Fit leaves alone.
  std::vector<std::string> frozen_tables;  // Of the graph's, those that come from the old model.
};

// From the model as it is, or empty contents if it is new, and the changes to its
// spec. While the graph stays the same, its tables keep the settings they own, and it keeps its
// live quality. With `two_classes` of labels, a model that becomes an fm takes the logistic loss by
// default.
absl::StatusOr<FitPlan> PlanFit(const kvstore::ReadView& old, v1::ModelSpec patch,
                                bool two_classes = false);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_PLAN_H_
