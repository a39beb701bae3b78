#ifndef FACTORD_ENGINE_MODEL_COMPARISON_H_
#define FACTORD_ENGINE_MODEL_COMPARISON_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/model/evaluation.h"

namespace factord::engine {

// The evaluations of one or more models on the same rows, with confidence intervals.
class Comparison {
 public:
  static constexpr int kMaxModels = 8;

  // The first model is the one that the others are compared with.
  void AddModel(std::string name, std::unique_ptr<Evaluation> evaluation);
  bool empty() const { return models_.empty(); }

  // These work as Evaluation's do.
  absl::Status Add(const Inputs& rows);
  absl::StatusOr<v1::EvaluateResponse> Finish(const std::function<absl::Status()>& check_wanted);

 private:
  std::vector<std::pair<std::string, std::unique_ptr<Evaluation>>> models_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_COMPARISON_H_
