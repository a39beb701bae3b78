// Fit: training a model from scratch and publishing it.

#ifndef FACTORD_ENGINE_FIT_FIT_H_
#define FACTORD_ENGINE_FIT_FIT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <stop_token>

#include "engine/catalog/catalog.h"
#include "engine/fit/task.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// Says whether a model's last Fit has left work to a follow-up, which would discard no row of the
// user's own.
inline bool WantsFollowUp(const Statistics& statistics) {
  return statistics.wants_follow_up() && !statistics.foreign_rows();
}

// Builds a new model from the old one's history and the task's rows, publishes it durably in one
// step, and returns its version. The old one serves until then, and stays if the fit fails or is
// stopped. A new model appears only once it is fitted.
absl::StatusOr<uint64_t> Fit(Catalog& catalog, FitTask task, const std::stop_token& stop,
                             const std::function<void(const v1::FitProgress&)>& report);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_FIT_H_
