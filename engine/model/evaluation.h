#ifndef FACTORD_ENGINE_MODEL_EVALUATION_H_
#define FACTORD_ENGINE_MODEL_EVALUATION_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "engine/graph/inputs.h"
#include "engine/model/model.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// An evaluation of a live model on rows that it has not learned, beside a naive baseline.
class Evaluation {
 public:
  // Returns FAILED_PRECONDITION if the model has learned nothing. The evaluation's memory is
  // charged to `memory`.
  static absl::StatusOr<std::unique_ptr<Evaluation>> Open(std::shared_ptr<const Model> model,
                                                          kvstore::MemoryBudget& memory);

  virtual ~Evaluation() = default;

  // Takes some rows, with their labels.
  virtual absl::Status Add(const Inputs& rows) = 0;

  // Returns the metrics. It gives up as soon as `check_wanted` fails.
  virtual absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& check_wanted) = 0;
};

// Returns the evaluation of a model that ranks. It measures nDCG@10 and recall@20 of each known
// user's list, with popular items as the baseline.
std::unique_ptr<Evaluation> EvaluateLists(std::shared_ptr<const Model> model,
                                          kvstore::MemoryBudget& memory);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_EVALUATION_H_
