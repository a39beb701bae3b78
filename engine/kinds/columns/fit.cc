#include "engine/kinds/columns/fit.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/data/labels.h"
#include "engine/eval/validator.h"
#include "engine/gradient/epoch.h"
#include "engine/gradient/event_steps.h"
#include "engine/gradient/fit.h"
#include "engine/graph/loss.h"
#include "engine/kinds/columns/held_out.h"
#include "engine/kinds/columns/leaks.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Contents;

// One run of steps on a new model, in shuffled epochs. It borrows its arguments.
class TrainingRun {
 public:
  // With `annealed_steps`, the rate falls to 0 over the second half of so many.
  TrainingRun(const GradientLearner& learner, const FitContext& context,
              std::span<Example> examples, size_t annealed_steps = 0)
      : learner_(learner),
        context_(context),
        examples_(examples),
        annealed_steps_(annealed_steps),
        random_(learner.spec().seed()) {}

  absl::Status Begin() {
    ASSIGN_OR_RETURN(model_, context_.untrained(LabelsOf(examples_)));
    return StartAtTheMean(learner_, model_);
  }

  size_t steps() const { return steps_; }
  Contents& model() { return model_; }

  // Takes steps until there have been `last`, and calls `on_step` after each.
  absl::Status TrainUntil(size_t last, absl::FunctionRef<absl::Status()> on_step) {
    ASSIGN_OR_RETURN(const BoundGraph* bound, learner_.FindGraph());
    ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(kvstore::ReadView(model_)));
    const EventSteps scaler(learner_, learner_.graph(), statistics);
    const size_t first = steps_;
    const auto make_batch = [&](size_t index) { return BatchAt(first + index, scaler); };
    absl::Status stopped;
    const auto count = [&](size_t /*index*/) {
      ++steps_;
      return stopped = on_step();
    };
    const absl::Status status =
        TrainEpoch(learner_.spec(), *bound, {last - first, make_batch, count}, model_);
    return stopped.ok() && absl::IsInvalidArgument(status) ? Within("the fit diverged", status)
                                                           : status;
  }

 private:
  absl::StatusOr<FitBatch> BatchAt(size_t step, const EventSteps& scaler) {
    // Dropping values teaches the row of unseen ones, and keeps the model from leaning on any one.
    constexpr float kDropout = 0.02F;
    if (unread_.empty()) {
      std::shuffle(examples_.begin(), examples_.end(), random_);
      unread_ = examples_;
    }
    const size_t whole = std::min<size_t>(learner_.spec().batch_size(), examples_.size());
    const std::span<const Example> some = unread_.first(std::min(whole, unread_.size()));
    unread_ = unread_.subspan(some.size());
    FitBatch batch{context_.columns->Gather(some, {kDropout, random_()}), LabelsOf(some)};
    RETURN_IF_ERROR(Within("batch_size", batch.inputs.CheckForScoring(learner_.graph()).status()));
    if (annealed_steps_ > 0) {
      const float left = 1 - static_cast<float>(step) / static_cast<float>(annealed_steps_);
      batch.rate = std::min(1.0F, 2 * left);
    }
    if (!learner_.weighs_events_alike()) return batch;
    batch.weight = static_cast<float>(some.size()) / static_cast<float>(whole);
    ASSIGN_OR_RETURN(batch.scales,
                     scaler.ScaleForFit(kvstore::ReadView(model_), batch.inputs, batch.labels));
    return batch;
  }

  const GradientLearner& learner_;
  const FitContext& context_;
  const std::span<Example> examples_;
  const size_t annealed_steps_;
  std::span<const Example> unread_;  // The rest of the present epoch.
  std::mt19937_64 random_;
  Contents model_;
  size_t steps_ = 0;
};

class ColumnFit {
 public:
  ColumnFit(const GradientLearner& learner, const FitContext& context)
      : learner_(learner),
        context_(context),
        examples_(context.rows.Examples()),
        other_bytes_(context.memory.bytes() + 2 * examples_.size() * sizeof(Example)),
        progress_(context.rows.Counted()) {
    for (const v1::Column& column : learner.spec().schema().columns()) {
      v1::ColumnReport& report = reports_.emplace_back();
      report.set_name(column.name());
      report.set_type(column.type());
      report.set_reason(column.reason());
    }
  }

  absl::StatusOr<Contents> Run() {
    for (Example& example : examples_) {
      RETURN_IF_ERROR(Within(tabular::ColumnText(learner_.spec().schema().label()),
                             PrepareLabels(learner_.graph(), {&example.label, 1})));
    }
    if (learner_.clamps_outliers()) progress_.set_clamped_labels(ClampLabels(examples_));
    MarkLeaks(*context_.columns, examples_, learner_.spec().loss() == v1::LOSS_LOGISTIC, reports_);
    ASSIGN_OR_RETURN(const size_t steps, ChooseSteps());
    progress_.set_steps(steps);
    progress_.set_epochs(static_cast<int>((steps - 1) / StepsIn(examples_.size()) + 1));

    const double start = progress_.fraction();
    TrainingRun run(learner_, context_, examples_, steps);
    RETURN_IF_ERROR(run.Begin());
    RETURN_IF_ERROR(run.TrainUntil(steps, [&] {
      const double done = static_cast<double>(run.steps()) / static_cast<double>(steps);
      return Observe(run.model(), std::lerp(start, 1.0, done));
    }));

    const auto importance = [](const v1::ColumnReport& report) {
      return report.type() == v1::DATATYPE_IGNORED ? -HUGE_VAL : report.importance();
    };
    std::ranges::stable_sort(reports_, std::greater(), importance);
    progress_.mutable_columns()->Add(reports_.begin(), reports_.end());
    RETURN_IF_ERROR(context_.observer(progress_));
    return std::move(run.model());
  }

 private:
  size_t StepsIn(size_t rows) const { return (rows - 1) / learner_.spec().batch_size() + 1; }

  absl::Status Observe(const Contents& model, double fraction) {
    RETURN_IF_ERROR(context_.memory.RaiseTo(other_bytes_ + model.bytes()));
    progress_.set_fraction(fraction);
    return context_.observer(progress_);
  }

  absl::StatusOr<size_t> ChooseSteps() {
    const int given = learner_.spec().epochs();
    const size_t fixed = (given > 0 ? given : kEpochsWithoutSplit) * StepsIn(examples_.size());
    if (examples_.size() < kMinRowsToSplit || (given > 0 && !context_.validates)) return fixed;
    Split split = HoldOut(*context_.columns, examples_, learner_.spec().seed());
    const size_t epoch = StepsIn(split.training.size());
    ASSIGN_OR_RETURN(const size_t best, Search(split, given * epoch));
    if (given > 0) return fixed;
    // Steps at a falling rate go less far, so there are half as many again.
    return best * StepsIn(examples_.size()) * 3 / (2 * epoch);
  }

  // Returns the number of steps that does best on the held-out rows, unless it is `given`.
  absl::StatusOr<size_t> Search(Split& split, size_t given) {
    constexpr size_t kMaxEpochs = 200;
    constexpr double kMinGain = 1e-4;
    const size_t epoch = StepsIn(split.training.size());
    // A look costs a third of what training on its rows would.
    const size_t interval =
        given > 0 ? given : std::clamp<size_t>(2 * StepsIn(split.held_out.size()), 8, epoch + 8);
    // An interaction can take hundreds of steps to show, which on few rows is many epochs.
    const size_t patience = std::max<size_t>(4 * interval, 400);

    const HeldOutRows held_out(learner_, *context_.columns, split);
    TrainingRun run(learner_, context_, split.training);
    RETURN_IF_ERROR(run.Begin());
    // How long the search takes is unknown, so it only ever nears half way.
    const auto observe = [&] {
      const double looks = static_cast<double>(run.steps()) / static_cast<double>(interval);
      return Observe(run.model(), (1 - std::pow(0.9, looks)) / 2);
    };
    size_t best = 0;
    const auto last = [&] {
      return given > 0 ? given : std::min(best + std::max(patience, best / 4), kMaxEpochs * epoch);
    };
    while (run.steps() < last()) {
      RETURN_IF_ERROR(run.TrainUntil(run.steps() + interval, observe));
      ASSIGN_OR_RETURN(const v1::Validation result, held_out.Validate(run.model()));
      if (best == 0 || ErrorOf(result) < ErrorOf(progress_.validation()) * (1 - kMinGain)) {
        best = run.steps();
        *progress_.mutable_validation() = result;
      }
    }
    RETURN_IF_ERROR(held_out.Report(run.model(), reports_, observe));
    return best;
  }

  const GradientLearner& learner_;
  const FitContext& context_;
  std::vector<Example> examples_;
  const size_t other_bytes_;  // All of the charge but the model's rows.
  v1::FitProgress progress_;
  std::vector<v1::ColumnReport> reports_;
};

}  // namespace

absl::StatusOr<Contents> FitColumns(const GradientLearner& learner, const FitContext& context) {
  return ColumnFit(learner, context).Run();
}

}  // namespace factord::engine
