#ifndef FACTORD_ENGINE_EVAL_VALIDATOR_H_
#define FACTORD_ENGINE_EVAL_VALIDATOR_H_

#include <algorithm>
#include <cmath>
#include <utility>

#include "factord/v1/model.pb.h"

namespace factord::engine {

// How far a model leads its baseline on each of some rows or users.
class Leads {
 public:
  void Add(double lead) {
    ++count_;
    sum_ += lead;
    squares_ += lead * lead;
  }

  // That of their mean.
  double StandardError() const {
    const double variance = (squares_ - sum_ * sum_ / count_) / std::max(count_ - 1, 1.0);
    return std::sqrt(std::max(variance, 0.0) / count_);
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

// Totals a model's errors on held-out rows, beside those of the training labels' mean.
// Scores are clipped to the range of those labels.
class Validator {
 public:
  Validator(v1::LabelSummary seen, v1::Loss loss) : seen_(std::move(seen)), loss_(loss) {}

  void Add(float score, float label) {
    ++rows_;
    const Errors model = Errors::Of(std::clamp(score, seen_.min(), seen_.max()), label);
    const Errors baseline = Errors::Of(seen_.mean(), label);
    model_.Add(model);
    baseline_.Add(baseline);
    leads_.Add(loss_ == v1::LOSS_LOGISTIC ? baseline.log_losses - model.log_losses
                                          : baseline.squares - model.squares);
  }

  v1::Validation Result() const {
    const auto rows = static_cast<double>(rows_);
    v1::Validation result;
    result.set_rows(rows_);
    result.set_rmse(std::sqrt(model_.squares / rows));
    result.set_baseline_rmse(std::sqrt(baseline_.squares / rows));
    if (loss_ == v1::LOSS_LOGISTIC) {
      result.set_log_loss(model_.log_losses / rows);
      result.set_baseline_log_loss(baseline_.log_losses / rows);
      result.set_standard_error(leads_.StandardError());
    } else if (const double both = result.rmse() + result.baseline_rmse(); both > 0) {
      result.set_standard_error(leads_.StandardError() / both);  // a - b is (a² - b²) / (a + b).
    }
    return result;
  }

 private:
  struct Errors {
    static Errors Of(double score, double label) {
      const double chance = std::clamp(score, 1e-7, 1 - 1e-7);
      return {(score - label) * (score - label),
              -label * std::log(chance) - (1 - label) * std::log1p(-chance)};
    }

    void Add(const Errors& more) {
      squares += more.squares;
      log_losses += more.log_losses;
    }

    double squares = 0;
    double log_losses = 0;
  };

  v1::LabelSummary seen_;
  v1::Loss loss_;
  size_t rows_ = 0;
  Errors model_;
  Errors baseline_;
  Leads leads_;
};

// What a Fit's search lowers.
inline double ErrorOf(const v1::Validation& validation) {
  if (validation.has_ndcg()) return 1 - validation.ndcg();
  return validation.has_log_loss() ? validation.log_loss() : validation.rmse();
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EVAL_VALIDATOR_H_
