#include "engine/model/comparison.h"

#include <utility>

#include "status/text.h"

namespace factord::engine {

void Comparison::AddModel(std::string name, std::unique_ptr<Evaluation> evaluation) {
  models_.emplace_back(std::move(name), std::move(evaluation));
}

absl::Status Comparison::Add(const Inputs& rows) {
  for (const auto& [name, evaluation] : models_) {
    const absl::Status added = evaluation->Add(rows);
    RETURN_IF_ERROR(models_.size() == 1 ? added : Within("model " + Quoted(name), added));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::EvaluateResponse> Comparison::Finish(
    const std::function<absl::Status()>& check_wanted) {
  v1::EvaluateResponse first;
  InfluencesByMeasure first_spreads;
  for (auto& [name, evaluation] : models_) {
    ASSIGN_OR_RETURN(v1::EvaluateResponse result, evaluation->Finish(check_wanted));
    const InfluencesByMeasure spreads = std::exchange(evaluation, nullptr)->Spreads();
    for (const auto& [measure, spread] : spreads)
      (*result.mutable_margins())[measure] = MarginOf(spread);
    if (&name == &models_.front().first) {
      first = std::move(result);
      first_spreads = spreads;
      continue;
    }
    v1::Comparison& other = *first.add_others();
    other.set_model(name);
    *other.mutable_result() = std::move(result);
    for (const auto& [measure, spread] : spreads) {
      if (first_spreads.contains(measure))
        (*other.mutable_difference_margins())[measure] =
            MarginOf(spread, first_spreads.at(measure));
    }
  }
  return first;
}

}  // namespace factord::engine
