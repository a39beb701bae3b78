#include "engine/model/evaluation.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <utility>

#include "engine/data/labels.h"
#include "engine/data/spec.h"
#include "engine/eval/auc.h"
#include "engine/eval/validator.h"
#include "engine/exec/score.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

struct ScoredRow : ScoredLabel {
  uint32_t row = 0;
};

// The AUC is the mean share of the negatives that a positive beats, and also that of the positives
// that beat a negative. Its influences are the sum of those two means' (DeLong et al. 1988).
Influences SpreadOfAuc(const std::deque<ScoredRow>& sorted) {
  double positives = 0;
  for (const ScoredRow& row : sorted) positives += row.label;
  const double negatives = static_cast<double>(sorted.size()) - positives;
  MeanEstimate of_positives;
  MeanEstimate of_negatives;
  for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
    double tied = 0;  // Positives.
    for (; end != sorted.end() && end->score == first->score; ++end) tied += end->label;
    const double beaten =
        (of_negatives.count() + (static_cast<double>(end - first) - tied) / 2) / negatives;
    const double beating = 1 - (of_positives.count() + tied / 2) / positives;
    for (auto row = first; row != end; ++row) {
      of_positives.Add(row->row, row->label * beaten, row->label);
      of_negatives.Add(row->row, (1 - row->label) * beating, 1 - row->label);
    }
  }
  Influences sum = of_positives.Spread();
  std::ranges::transform(sum, of_negatives.Spread(), sum.begin(), std::plus());
  return sum;
}

// The evaluation of a model that predicts labels. Every row counts, unknown ids too. Scores are
// clipped to the range of the labels that it has learned, and the baseline is their mean.
class ScoreEvaluation final : public Evaluation {
 public:
  ScoreEvaluation(std::shared_ptr<const Model> model, const v1::ModelSpec& spec,
                  v1::LabelSummary learned, kvstore::MemoryBudget& memory)
      : model_(std::move(model)),
        encoder_(spec.schema()),
        logistic_(spec.loss() == v1::LOSS_LOGISTIC),
        learned_(std::move(learned)),
        memory_(memory) {}

  v1::Task task() const override { return v1::TASK_RATE; }

  absl::Status Add(const Inputs& rows) override {
    ASSIGN_OR_RETURN(const std::vector<float> labels, encoder_.LabelsOf(rows));
    RETURN_IF_ERROR(CheckLabels(labels));
    ASSIGN_OR_RETURN(const Scores scores, ScoreRows(rows));
    if (scores.values.size() != labels.size()) {
      return InvalidArgument("the model gives {} scores for {} labels; give a label for each",
                             scores.values.size(), labels.size());
    }
    for (size_t i = 0; i < labels.size(); ++i) RETURN_IF_ERROR(Judge(scores.values[i], labels[i]));
    result_.set_rows(result_.rows() + scores.known.size());
    result_.set_fallback_rows(result_.fallback_rows() + std::ranges::count(scores.known, false));
    return memory_.RaiseTo(outcomes_.size() * sizeof(ScoredRow));
  }

  absl::StatusOr<v1::EvaluateResponse> Finish(
      const std::function<absl::Status()>& /*check_wanted*/) override {
    const double labels = squares_.count();
    if (labels == 0) return InvalidArgument("there are no rows to evaluate on");
    const bool has_baseline = learned_.count() > 0;  // Else its rows were learned elsewhere.
    result_.set_judged_rows(result_.rows());
    result_.set_rmse(std::sqrt(squares_.mean()));
    result_.set_mae(absolutes_.mean());
    if (has_baseline) {
      result_.set_baseline_rmse(std::sqrt(baseline_.squares / labels));
      result_.set_baseline_mae(baseline_.absolutes / labels);
    }
    if (!logistic_) return result_;
    result_.set_log_loss(log_losses_.mean());
    if (has_baseline) result_.set_baseline_log_loss(baseline_.log_losses / labels);
    if (const std::optional<double> auc = Auc(outcomes_)) {
      result_.set_auc(*auc);
      if (has_baseline) result_.set_baseline_auc(0.5);  // Every row ties.
    }
    return result_;
  }

  InfluencesByMeasure Spreads() const override {
    InfluencesByMeasure spreads = {
        {"rmse", squares_.Spread(result_.rmse() == 0 ? 0 : 0.5 / result_.rmse())},
        {"mae", absolutes_.Spread()}};
    if (logistic_) spreads["log_loss"] = log_losses_.Spread();
    if (result_.has_auc()) spreads["auc"] = SpreadOfAuc(outcomes_);
    return spreads;
  }

 private:
  absl::StatusOr<Scores> ScoreRows(const Inputs& rows) const {
    Inputs unlabelled;
    for (const tabular::RawColumn& column : rows.columns()) unlabelled.AddColumn(column);
    for (const auto& [name, data] : rows.all()) {
      if (name != kLabels) unlabelled.Set(name, data);
    }
    return model_->Score(unlabelled);
  }

  absl::Status Judge(float score, float label) {
    if (logistic_ && label == -1) label = 0;
    if (logistic_ && (label < 0 || label > 1))
      return InvalidArgument("a label is {}, and the logistic loss takes -1, or 0 to 1", label);
    if (learned_.count() > 0) score = std::clamp(score, learned_.min(), learned_.max());
    const auto row = static_cast<uint32_t>(squares_.count());
    const ErrorSums errors = ErrorSums::Of(score, label);
    squares_.Add(row, errors.squares);
    absolutes_.Add(row, errors.absolutes);
    log_losses_.Add(row, errors.log_losses);
    baseline_.Add(static_cast<float>(learned_.mean()), label);
    if (logistic_) outcomes_.push_back({{score, label}, row});
    return absl::OkStatus();
  }

  const std::shared_ptr<const Model> model_;
  const ColumnEncoder encoder_;
  const bool logistic_;
  const v1::LabelSummary learned_;
  kvstore::MemoryCharge memory_;
  v1::EvaluateResponse result_;
  MeanEstimate squares_;
  MeanEstimate absolutes_;
  MeanEstimate log_losses_;
  ErrorSums baseline_;
  std::deque<ScoredRow> outcomes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Evaluation>> Evaluation::Open(std::shared_ptr<const Model> model,
                                                             const v1::EvaluateHeader& header,
                                                             const kvstore::Path& scratch,
                                                             kvstore::MemoryBudget& memory) {
  ASSIGN_OR_RETURN(const kvstore::ReadView view, model->store().Read());
  ASSIGN_OR_RETURN(const auto learner, model->LearnerAt(view));
  if (std::ranges::none_of(view.Tables(), &v1::Table::rows)) {
    return FailedPrecondition("model {} has learned from no rows yet; fit or train it first",
                              Quoted(model->name()));
  }
  if (learner->ranks()) {
    if (header.replay())
      return EvaluateByReplay(std::move(model), header.include_seen(), scratch, memory);
    return EvaluateLists(std::move(model), GoalOf(learner->spec()), header.include_seen(), memory);
  }
  if (header.replay() || header.include_seen())
    return InvalidArgument("replay and include_seen are for a model that ranks; leave them out");
  ASSIGN_OR_RETURN(v1::LabelSummary learned, ReadLabelSummary(view));
  return std::make_unique<ScoreEvaluation>(std::move(model), learner->spec(), std::move(learned),
                                           memory);
}

}  // namespace factord::engine
