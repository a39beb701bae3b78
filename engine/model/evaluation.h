#ifndef FACTORD_ENGINE_MODEL_EVALUATION_H_
#define FACTORD_ENGINE_MODEL_EVALUATION_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "engine/eval/mean_estimate.h"
#include "engine/graph/inputs.h"
#include "engine/model/model.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// An evaluation of a live model on rows that it has not learned, beside a naive baseline.
class Evaluation {
 public:
  // Returns FAILED_PRECONDITION if the model has learned nothing. The evaluation's memory is
  // charged to `memory`. A replay copies the model through a file in `scratch`.
  static absl::StatusOr<std::unique_ptr<Evaluation>> Open(std::shared_ptr<const Model> model,
                                                          const v1::EvaluateHeader& header,
                                                          const kvstore::Path& scratch,
                                                          kvstore::MemoryBudget& memory);

  virtual ~Evaluation() = default;

  virtual v1::Task task() const { return v1::TASK_RANK; }

  // Takes some rows, with their labels.
  virtual absl::Status Add(const Inputs& rows) = 0;

  // Returns the metrics. It gives up as soon as `check_wanted` fails.
  virtual absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& check_wanted) = 0;

  // After Finish, says how sure each of the model's measures is.
  virtual InfluencesByMeasure Spreads() const = 0;
};

// Returns the evaluation of a model that ranks. It measures each known user's list as it is now.
std::unique_ptr<Evaluation> EvaluateLists(std::shared_ptr<const Model> model, std::string goal,
                                          bool include_seen, kvstore::MemoryBudget& memory);

// Returns one that replays the rows on a copy of the model, and measures the list before each
// visit.
std::unique_ptr<Evaluation> EvaluateByReplay(std::shared_ptr<const Model> model, bool include_seen,
                                             kvstore::Path scratch, kvstore::MemoryBudget& memory);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_EVALUATION_H_
