#ifndef FACTORD_ENGINE_MODEL_EVALUATION_H_
#define FACTORD_ENGINE_MODEL_EVALUATION_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "engine/graph/inputs.h"
#include "engine/model/model.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Measures a live model on rows that it has not learned, beside a naive baseline.
class Evaluation {
 public:
  // FAILED_PRECONDITION if the model has learned nothing. What it holds counts towards `memory`.
  static absl::StatusOr<std::unique_ptr<Evaluation>> Open(std::shared_ptr<const Model> model,
                                                          kvstore::MemoryBudget& memory);

  virtual ~Evaluation() = default;

  // Takes some rows, with their labels.
  virtual absl::Status Add(const Inputs& rows) = 0;

  // Gives up as soon as `check_wanted` fails.
  virtual absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& check_wanted) = 0;
};

// For a model that ranks: nDCG@10 and recall@20 of each known user's list, beside popular items'.
std::unique_ptr<Evaluation> EvaluateLists(std::shared_ptr<const Model> model,
                                          kvstore::MemoryBudget& memory);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_EVALUATION_H_
