#include "engine/gradient/event_steps.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "engine/gradient/scaled_tables.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Cuts a Train's examples into steps, so that it teaches what its events would one by one.
//
// A young model changes fast, so each step is a small share of all that it has learned from. To
// rank, an event is an example with the label 1 and its negatives. AdaGrad then moves a young row
// as far for one event as for many, so no step has a user or an item twice.
std::vector<size_t> EndsOfSteps(const v1::ModelSpec& spec, const Inputs& inputs, size_t examples,
                                size_t earlier) {
  constexpr size_t kStepsInAllSoFar = 128;
  const bool ranks = spec.task() == v1::TASK_RANK;
  const auto labels = inputs.values(kLabels);
  const auto users = inputs.ids(kUsers);
  const auto items = inputs.ids(kItems);
  std::vector<size_t> ends;
  size_t events = 0;  // In the present step, which has these ids.
  kvstore::IdMap<bool> step_users;
  kvstore::IdMap<bool> step_items;
  for (size_t i = 0; i < examples; ++i) {
    if (ranks && labels[i] == 0) continue;
    const bool repeats = ranks && (step_users.contains(users[i]) || step_items.contains(items[i]));
    if (repeats || events >= std::clamp<size_t>(earlier / kStepsInAllSoFar, 1, spec.batch_size())) {
      ends.push_back(i);
      earlier += std::exchange(events, 0);
      step_users.clear();
      step_items.clear();
    }
    ++events;
    if (ranks) step_users[users[i]] = step_items[items[i]] = true;
  }
  ends.push_back(examples);
  return ends;
}

}  // namespace

// A live batch and the model's tables, both divided by their units.
class EventSteps::Batch {
 public:
  Batch(const EventSteps& steps, Inputs inputs, std::span<const float> labels)
      : steps_(steps),
        inputs_(std::move(inputs)),
        own_labels_(labels),
        labels_(labels.begin(), labels.end()) {
    for (float& label : labels_) label /= steps.label_unit_;
  }

  absl::Status Open(const kvstore::ReadView& view) {
    ASSIGN_OR_RETURN(units_,
                     ScaleQuantities(steps_.graph_, steps_.dimensions_, view, inputs_, &write_));
    tables_ = std::make_shared<ScaledTables>(
        view, steps_.learner_.spec(), Scales(steps_.dimensions_, steps_.label_unit_, units_));
    return absl::OkStatus();
  }

  size_t examples() const { return labels_.size() / steps_.graph_.label_width(); }

  absl::StatusOr<Learned> Differentiate(const std::set<std::string>& input_gradients) {
    ASSIGN_OR_RETURN(kvstore::ReadView view, tables_->View(1));
    return InOwnUnits(
        engine::Differentiate(steps_.learner_, std::move(view), inputs_, labels_, input_gradients));
  }

  // Takes a step on `size` examples from `begin`. A full step has `whole` examples.
  absl::StatusOr<Learned> Step(size_t begin, size_t size, size_t whole,
                               const std::set<std::string>& input_gradients,
                               const StepJudge& judge) {
    const size_t width = steps_.graph_.label_width();
    ASSIGN_OR_RETURN(const kvstore::ReadView view,
                     tables_->View(static_cast<double>(size) / static_cast<double>(whole)));
    ASSIGN_OR_RETURN(
        Learned learned,
        InOwnUnits(PrepareStep(steps_.learner_, view, inputs_.Part(begin, size, examples()),
                               std::span(labels_).subspan(begin * width, size * width),
                               input_gradients)));
    RETURN_IF_ERROR(judge.stepped(own_labels_.subspan(begin * width, size * width), learned.loss));
    if (judge.changed && begin + size < examples()) {
      for (const kvstore::RowUpdate& rows : learned.batch.rows)
        RETURN_IF_ERROR(judge.changed(tables_->InOwnUnits(rows)));
    }
    tables_->Apply(std::exchange(learned.batch.rows, {}));
    return learned;
  }

  kvstore::WriteBatch TakeWrite() {
    std::ranges::move(tables_->TakeChanges(), std::back_inserter(write_.rows));
    return std::move(write_);
  }

 private:
  absl::StatusOr<Learned> InOwnUnits(absl::StatusOr<Learned> learned) const {
    if (!learned.ok()) return learned;
    const float loss_unit = steps_.label_unit_ * steps_.label_unit_;
    learned->loss *= loss_unit;
    for (auto& [input, gradients] : learned->input_gradients) {
      for (float& gradient : gradients) gradient *= loss_unit;
      const auto units = units_.find(input);
      if (units == units_.end()) continue;
      const size_t width = steps_.graph_.inputs.find(input)->second.width;
      for (const auto& [column, unit] : units->second) {
        for (size_t i = column.value(); i < gradients.size(); i += width) gradients[i] /= unit;
      }
    }
    return learned;
  }

  const EventSteps& steps_;
  Inputs inputs_;
  std::span<const float> own_labels_;  // In the user's units.
  std::vector<float> labels_;
  QuantityUnits units_;
  std::shared_ptr<ScaledTables> tables_;
  kvstore::WriteBatch write_;
};

EventSteps::EventSteps(const GradientLearner& learner, const Graph& graph,
                       const Statistics& statistics)
    : learner_(learner),
      graph_(graph),
      dimensions_(DimensionsOf(graph)),
      label_unit_(dimensions_.scales_labels
                      ? LabelUnit(learner.spec(), statistics, learner.IsCentred(statistics))
                      : 1) {}

absl::StatusOr<Learned> EventSteps::Train(const kvstore::ReadView& view, const Inputs& inputs,
                                          std::span<const float> labels,
                                          const std::set<std::string>& input_gradients,
                                          size_t earlier, const StepJudge& judge) const {
  Batch batch(*this, inputs, labels);
  RETURN_IF_ERROR(batch.Open(view));
  const size_t whole = learner_.spec().batch_size() * (1 + learner_.spec().negatives());
  const std::vector<size_t> ends = EndsOfSteps(learner_.spec(), inputs, batch.examples(), earlier);

  Learned learned;
  if (ends.size() == 1) {
    ASSIGN_OR_RETURN(learned, batch.Step(0, ends[0], whole, input_gradients, judge));
  } else {
    ASSIGN_OR_RETURN(learned, batch.Differentiate(input_gradients));
    size_t begin = 0;
    for (const size_t end : ends) {
      ASSIGN_OR_RETURN(const Learned part, batch.Step(begin, end - begin, whole, {}, judge));
      std::ranges::copy(part.rejections, std::back_inserter(learned.rejections));
      begin = end;
    }
  }
  learned.batch = batch.TakeWrite();
  return learned;
}

absl::StatusOr<Learned> EventSteps::DryRun(const kvstore::ReadView& view, const Inputs& inputs,
                                           std::span<const float> labels,
                                           const std::set<std::string>& input_gradients) const {
  Batch batch(*this, inputs, labels);
  RETURN_IF_ERROR(batch.Open(view));
  return batch.Differentiate(input_gradients);
}

bool EventSteps::NeedsUnits(const kvstore::ReadView& view) const {
  constexpr float kFar = 16;
  return label_unit_ >= kFar || label_unit_ <= 1 / kFar ||
         std::ranges::any_of(view.Tables(),
                             [&](const v1::Table* table) { return IsUnitsTable(graph_, *table); });
}

absl::StatusOr<Scales> EventSteps::ScaleForFit(const kvstore::ReadView& view, Inputs& inputs,
                                               std::span<float> labels) const {
  ASSIGN_OR_RETURN(QuantityUnits units,
                   ScaleQuantities(graph_, dimensions_, view, inputs, /*changes=*/nullptr));
  for (float& label : labels) label /= label_unit_;
  return Scales(dimensions_, label_unit_, std::move(units));
}

}  // namespace factord::engine
