#include "engine/learner/train.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/data/outliers.h"
#include "engine/eval/quality.h"
#include "engine/exec/score.h"
#include "engine/gradient/event_steps.h"
#include "engine/gradient/negatives.h"
#include "engine/graph/loss.h"
#include "engine/kinds/als/fold_in.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/spec.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;

struct CheckedBatch {
  const Graph* graph = nullptr;  // That of its bucket.
  size_t examples = 0;
  kvstore::Floats labels;  // As the loss takes them.
};

absl::StatusOr<CheckedBatch> CheckBatch(const Binding& binding, const Inputs& inputs,
                                        const std::set<std::string>& input_gradients) {
  ASSIGN_OR_RETURN(const BoundGraph* bound, FindGraph(binding, inputs.bucket()));
  const Graph& graph = bound->graph;
  ASSIGN_OR_RETURN(const size_t examples, inputs.CheckForTraining(graph));
  auto matrices = graph.inputs;
  std::erase_if(matrices,
                [](const auto& input) { return input.second.form != InputForm::kMatrix; });
  size_t reply_floats = 0;
  for (const std::string& name : input_gradients) {
    reply_floats += inputs.values(name).size();
    if (matrices.contains(name)) continue;
    return InvalidArgument("input_gradients names {}; the graph's matrix inputs are {}",
                           Quoted(name), QuotedKeys(matrices));
  }
  if (reply_floats > kMaxReplyFloats) {
    return ResourceExhausted(
        "the reply would hold {} gradients, and the limit is {}; split the batch", reply_floats,
        kMaxReplyFloats);
  }
  kvstore::Floats labels(inputs.values(kLabels).begin(), inputs.values(kLabels).end());
  RETURN_IF_ERROR(CheckLabels(labels));
  RETURN_IF_ERROR(PrepareLabels(graph, labels));
  if (const size_t most = MostEventsToFoldIn(binding.spec);
      binding.spec.solver() == v1::SOLVER_ALS && examples > most) {
    return ResourceExhausted(
        "the batch has {} events, and this model folds in {} at once; split it, or use Fit",
        examples, most);
  }
  return CheckedBatch{&graph, examples, std::move(labels)};
}

// What the loss is taken over, if that is not the events themselves.
absl::StatusOr<std::optional<Inputs>> RankingExamples(const Binding& binding, const ReadView& view,
                                                      const Inputs& events, uint64_t seed) {
  if (binding.spec.task() != v1::TASK_RANK) return std::nullopt;
  ASSIGN_OR_RETURN(const kvstore::Table* items, view.BorrowTable(kItemWeight));
  const kvstore::IdIndex& known = items->index();
  const std::span<const kvstore::Id> own = events.ids(kItems);
  seed += binding.spec.seed();
  if (binding.spec.step() != v1::STEP_PER_EVENT) {
    ItemDraw draw(known, seed);
    size_t next = 0;  // A model that has no items yet takes the batch's.
    return WithNegatives(binding, events, [&](size_t /*event*/) {
      return draw.Next().value_or(own[next++ % own.size()]);
    });
  }

  // Each event gets the negatives that it would alone, so they include the earlier ones' new items.
  std::optional<ItemDraw> draw(std::in_place, known, seed);
  std::vector<kvstore::Id> arrivals;
  IdMap<bool> arrived;
  size_t noted = 0;
  return WithNegatives(binding, events, [&](size_t event) {
    for (; noted < event; ++noted) {
      draw.emplace(known, seed + event);
      if (known.Find(own[noted]) == kvstore::kNoSlot && arrived.emplace(own[noted], true).second)
        arrivals.push_back(own[noted]);
    }
    return draw->Next(arrivals).value_or(own[event]);
  });
}

// One batch of events on its way into a model.
class Training {
 public:
  Training(const Binding& binding, const Inputs& events, const std::set<std::string>& wanted)
      : binding_(binding), all_events_(events), input_gradients_(wanted) {}

  absl::Status Open(const ReadView& view) {
    ASSIGN_OR_RETURN(checked_, CheckBatch(binding_, all_events_, input_gradients_));
    if (Ranks()) SetAsideTheUninterested();
    ASSIGN_OR_RETURN(statistics_, ReadStatistics(view));
    if (ClampsOutliers(binding_.spec)) clamped_ = ClampNewOutliers(checked_.labels, statistics_);
    return absl::OkStatus();
  }

  // `labelled` is false if the labels are defaults.
  absl::StatusOr<Learned> Learn(const ReadView& view, bool labelled) {
    Learned learned;
    if (binding_.spec.solver() == v1::SOLVER_ALS) {
      ASSIGN_OR_RETURN(learned, LearnByAls(view));
    } else {
      if (checked_.examples > 0) {
        ASSIGN_OR_RETURN(learned, LearnByGradient(view));
      }
      ASSIGN_OR_RETURN(learned.batch.links, PairsForHistory(view));
    }
    RETURN_IF_ERROR(NoteSums(view, learned.batch.links, labelled));
    learned.batch.statistics = statistics_.SerializeAsString();
    learned.examples = checked_.examples;
    learned.clamped_labels = clamped_;
    return learned;
  }

  absl::StatusOr<Learned> DryRun(ReadView view) {
    Learned learned;
    if (checked_.examples == 0) return learned;
    if (binding_.spec.solver() == v1::SOLVER_ALS) {
      ASSIGN_OR_RETURN(learned.loss, LossOfEvents(view));
    } else {
      ASSIGN_OR_RETURN(learned, Differentiate(std::move(view)));
    }
    learned.clamped_labels = clamped_;
    return learned;
  }

 private:
  bool Ranks() const { return binding_.spec.task() == v1::TASK_RANK; }

  // Those that the model is judged on and learns from.
  const Inputs& events() const { return interested_ ? *interested_ : all_events_; }

  // An event with no positive strength is no example. It can only lower its pair's strength.
  void SetAsideTheUninterested() {
    const auto is_uninterested = [](float strength) { return strength <= 0; };
    if (std::erase_if(checked_.labels, is_uninterested) == 0) return;
    std::vector<kvstore::Link> rest = EventsOf(all_events_);
    std::erase_if(rest, [&](const kvstore::Link& event) { return is_uninterested(event.value); });
    interested_ = InputsOf(rest);
    checked_.examples = rest.size();
  }

  // All events but those that change nothing.
  std::vector<kvstore::Link> Changes() const {
    std::vector<kvstore::Link> changes = EventsOf(all_events_);
    if (interested_) std::erase_if(changes, [](const auto& event) { return event.value == 0; });
    return changes;
  }

  bool StepsPerEvent() const { return binding_.spec.step() == v1::STEP_PER_EVENT; }

  // The mean squared error. To rank, each event is to score 1.
  absl::StatusOr<double> LossOfEvents(const ReadView& view) const {
    Inputs pairs;
    for (const char* name : {kUsers, kItems}) pairs.Set(name, events().all().find(name)->second);
    ASSIGN_OR_RETURN(const Scores scores, Score(binding_, view.Borrow(), pairs));
    double sum = 0;
    for (size_t i = 0; i < scores.values.size(); ++i) {
      const double label = Ranks() ? 1 : checked_.labels[i];
      sum += (scores.values[i] - label) * (scores.values[i] - label);
    }
    return sum / static_cast<double>(scores.values.size());
  }

  absl::StatusOr<Learned> LearnByAls(const ReadView& view) {
    Learned learned;
    ASSIGN_OR_RETURN(EventJudge judge,
                     EventJudge::Open(binding_, view, events(), checked_.labels, statistics_));
    ASSIGN_OR_RETURN(float mean, ReadMean(view));
    if (checked_.examples > 0) {
      ASSIGN_OR_RETURN(learned.loss, LossOfEvents(view));
      ASSIGN_OR_RETURN(const float shift,
                       CountLabels(binding_, view, checked_.labels, statistics_, learned.batch));
      mean += shift;
    }
    RETURN_IF_ERROR(FoldIn(binding_, view, Changes(), mean, judge, statistics_, learned.batch));
    return learned;
  }

  // Counts the labels, and finds what the gradient solver is to take the loss over.
  absl::Status FindExamples(const ReadView& view, kvstore::WriteBatch& batch) {
    ASSIGN_OR_RETURN(ranking_,
                     RankingExamples(binding_, view, events(), statistics_.labels().count()));
    // The step should not learn what the new mean explains. The view still has the
    // old mean, and lowering the labels gives the same errors as raising it.
    ASSIGN_OR_RETURN(const float shift,
                     CountLabels(binding_, view, checked_.labels, statistics_, batch));
    shifted_ = checked_.labels;
    for (float& label : shifted_) label -= shift;
    return absl::OkStatus();
  }

  const Inputs& examples() const { return ranking_ ? *ranking_ : events(); }
  std::span<const float> targets() const {
    return ranking_ ? ranking_->values(kLabels) : std::span<const float>(shifted_);
  }

  absl::StatusOr<Learned> Differentiate(ReadView view) {
    kvstore::WriteBatch unused;
    RETURN_IF_ERROR(FindExamples(view, unused));
    if (StepsPerEvent()) {
      return EventSteps(binding_, *checked_.graph, statistics_)
          .DryRun(view, examples(), targets(), input_gradients_);
    }
    // Drawn ids borrow from the view.
    return engine::Differentiate(binding_, ranking_ ? view.Borrow() : std::move(view), examples(),
                                 targets(), input_gradients_);
  }

  // Judges the events of each step: by `judge` if there is one, and else by the step's loss.
  EventSteps::Observer JudgeSteps(std::optional<EventJudge>& judge, v1::LabelSummary seen) {
    EventSteps::Observer observer;
    if (judge) observer.changed = [&judge](const auto& rows) { return judge->NoteRows(rows); };
    observer.stepped = [this, &judge, seen, begin = size_t{0}, judged = size_t{0}](
                           size_t end, double loss) mutable {
      const size_t width = checked_.graph->label_width();
      const auto labels = targets().subspan(begin * width, (end - begin) * width);
      begin = end;
      if (judge)
        return judge->ObserveUpTo(judged +=
                                  ranking_ ? std::ranges::count(labels, 1) : labels.size());
      JudgeLoss(*checked_.graph, seen, labels, loss, statistics_);
      return absl::OkStatus();
    };
    return observer;
  }

  absl::StatusOr<Learned> LearnByGradient(const ReadView& view) {
    std::optional<EventJudge> judge;
    if (IsDotProduct(binding_.spec)) {
      ASSIGN_OR_RETURN(judge,
                       EventJudge::Open(binding_, view, events(), checked_.labels, statistics_));
    }
    const EventSteps::Observer observer = JudgeSteps(judge, statistics_.labels());
    const size_t earlier = statistics_.labels().count() / checked_.graph->label_width();
    kvstore::WriteBatch mean;
    RETURN_IF_ERROR(FindExamples(view, mean));
    Learned learned;
    if (StepsPerEvent()) {
      const EventSteps steps(binding_, *checked_.graph, statistics_);
      ASSIGN_OR_RETURN(
          learned, steps.Train(view, examples(), targets(), input_gradients_, earlier, observer));
    } else {
      ASSIGN_OR_RETURN(learned,
                       PrepareStep(binding_, view, examples(), targets(), input_gradients_));
      RETURN_IF_ERROR(
          observer.stepped(targets().size() / checked_.graph->label_width(), learned.loss));
    }

    std::ranges::move(mean.rows, std::back_inserter(learned.batch.rows));
    return learned;
  }

  absl::StatusOr<std::vector<kvstore::Link>> PairsForHistory(const ReadView& view) const {
    if (!binding_.spec.keep_history()) return std::vector<kvstore::Link>();
    if (!Ranks()) return Changes();
    ASSIGN_OR_RETURN(const auto* history,
                     view.LinksOf(kvstore::LinkSet::kLinks, all_events_.ids(kUsers)));
    return SumStrengths(Changes(), *history);
  }

  // Records whether the history still has only labels, once it has these pairs.
  absl::Status NoteSums(const ReadView& view, std::span<const kvstore::Link> pairs, bool labelled) {
    if (pairs.empty() && !interested_) return absl::OkStatus();
    bool labels =
        labelled && !interested_ && HistoryHasLabels(binding_, statistics_, view.sizes().links);
    if (labels && Ranks()) {
      ASSIGN_OR_RETURN(const auto* history,
                       view.LinksOf(kvstore::LinkSet::kLinks, events().ids(kUsers)));
      const auto is_old = [&](const kvstore::Link& pair) {
        return history->Find(pair.source, pair.target).has_value();
      };
      labels = pairs.size() == checked_.examples && std::ranges::none_of(pairs, is_old);
    }
    statistics_.set_history_has_labels(labels);
    return absl::OkStatus();
  }

  const Binding& binding_;
  const Inputs& all_events_;
  std::optional<Inputs> interested_;  // Absent if that is all of them.
  const std::set<std::string>& input_gradients_;
  CheckedBatch checked_;
  Statistics statistics_;
  size_t clamped_ = 0;
  std::optional<Inputs> ranking_;
  kvstore::Floats shifted_;
};

// The events with a strength of 1 each, if they are to rank and have none.
std::optional<Inputs> WithDefaultLabels(const Binding& binding, const Inputs& inputs) {
  if (!LacksStrengths(binding.spec.task(), inputs)) return std::nullopt;
  return WithUnitStrengths(inputs);
}

}  // namespace

absl::Status CheckTrain(const Binding& binding, const Inputs& inputs) {
  const std::optional<Inputs> filled = WithDefaultLabels(binding, inputs);
  return CheckBatch(binding, filled ? *filled : inputs, {}).status();
}

absl::StatusOr<Learned> PrepareTrain(const Binding& binding, const ReadView& view,
                                     const Inputs& inputs,
                                     const std::set<std::string>& input_gradients) {
  const std::optional<Inputs> filled = WithDefaultLabels(binding, inputs);
  Training training(binding, filled ? *filled : inputs, input_gradients);
  RETURN_IF_ERROR(training.Open(view));
  return training.Learn(view, /*labelled=*/!filled);
}

absl::StatusOr<Learned> DryRun(const Binding& binding, ReadView view, const Inputs& inputs,
                               const std::set<std::string>& input_gradients) {
  const std::optional<Inputs> filled = WithDefaultLabels(binding, inputs);
  Training training(binding, filled ? *filled : inputs, input_gradients);
  RETURN_IF_ERROR(training.Open(view));
  return training.DryRun(std::move(view));
}

}  // namespace factord::engine
