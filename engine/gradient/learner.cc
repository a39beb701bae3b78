#include "engine/gradient/learner.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "engine/eval/quality.h"
#include "engine/gradient/event_steps.h"
#include "engine/gradient/fit.h"
#include "engine/gradient/negatives.h"
#include "engine/gradient/step.h"
#include "kvstore/base/id_map.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;

// Returns the events of a model that ranks, each followed by its negatives.
absl::StatusOr<Inputs> RankingExamples(const GradientLearner& learner, const ReadView& view,
                                       const Inputs& events, uint64_t seed) {
  ASSIGN_OR_RETURN(const kvstore::Table* items, view.BorrowTable(learner.item_table()));
  const kvstore::IdIndex& known = items->index();
  const std::span<const kvstore::Id> own = events.ids(kItems);
  seed += learner.spec().seed();
  if (learner.spec().step() != v1::STEP_PER_EVENT) {
    ItemSampler draw(known, seed);
    size_t next = 0;  // A model that has no items yet takes the batch's.
    return WithNegatives(learner, events, [&](size_t /*event*/) {
      return draw.Next().value_or(own[next++ % own.size()]);
    });
  }

  // Each event gets the negatives that it would alone, so they include the earlier ones' new items.
  std::optional<ItemSampler> draw(std::in_place, known, seed);
  std::vector<kvstore::Id> arrivals;
  kvstore::IdMap<bool> arrived;
  size_t noted = 0;
  return WithNegatives(learner, events, [&](size_t event) {
    for (; noted < event; ++noted) {
      draw.emplace(known, seed + event);
      if (known.Find(own[noted]) == kvstore::kNoSlot && arrived.emplace(own[noted], true).second)
        arrivals.push_back(own[noted]);
    }
    return draw->Next(arrivals).value_or(own[event]);
  });
}

// What the loss of a batch is taken over.
struct Examples {
  const Inputs& inputs() const { return ranking ? *ranking : events; }
  std::span<const float> targets() const {
    return ranking ? ranking->values(kLabels) : std::span<const float>(labels);
  }

  const Inputs& events;
  std::optional<Inputs> ranking;
  kvstore::Floats labels;
};

// Returns the batch's examples. It also counts the labels, which may add to `write`.
absl::StatusOr<Examples> ExamplesOf(const GradientLearner& learner, const ReadView& view,
                                    EventBatch& batch, kvstore::WriteBatch& write) {
  Examples examples{.events = batch.events(), .labels = batch.labels};
  if (learner.ranks()) {
    ASSIGN_OR_RETURN(examples.ranking, RankingExamples(learner, view, batch.events(),
                                                       batch.statistics.labels().count()));
  }
  // The step should not learn what the new mean explains. The view still has the old mean, and
  // lowering the labels gives the same errors as raising it.
  ASSIGN_OR_RETURN(const float shift,
                   learner.CountLabels(view, batch.labels, batch.statistics, write));
  for (float& label : examples.labels) label -= shift;
  return examples;
}

}  // namespace

bool GradientLearner::NeedsItsStep(const ReadView& view) const {
  const absl::StatusOr<Statistics> statistics = ReadStatistics(view);
  return weighs_events_alike() && statistics.ok() &&
         EventSteps(*this, graph(), *statistics).NeedsUnits(view);
}

absl::StatusOr<kvstore::Contents> GradientLearner::Fit(const FitContext& context) const {
  return FitByGradient(*this, context);
}

absl::StatusOr<Learned> GradientLearner::StepFused(const ReadView& /*view*/,
                                                   const Inputs& /*inputs*/,
                                                   std::span<const float> /*labels*/) const {
  return Internal("the kind has no fused step");
}

absl::StatusOr<StepJudge> GradientLearner::OpenJudge(const ReadView& /*view*/,
                                                     EventBatch& batch) const {
  return StepJudge{[&batch, seen = batch.statistics.labels()](std::span<const float> targets,
                                                              double loss) mutable {
    RecordLoss(batch.graph, seen, targets, loss, batch.statistics);
    return absl::OkStatus();
  }};
}

absl::StatusOr<Learned> GradientLearner::Learn(const ReadView& view, EventBatch& batch) const {
  ASSIGN_OR_RETURN(const StepJudge judge, OpenJudge(view, batch));
  const size_t earlier = batch.statistics.labels().count() / batch.graph.label_width();
  kvstore::WriteBatch counted;
  ASSIGN_OR_RETURN(const Examples examples, ExamplesOf(*this, view, batch, counted));
  Learned learned;
  if (weighs_events_alike()) {
    const EventSteps steps(*this, batch.graph, batch.statistics);
    ASSIGN_OR_RETURN(learned, steps.Train(view, examples.inputs(), examples.targets(),
                                          batch.input_gradients, earlier, judge));
  } else {
    ASSIGN_OR_RETURN(learned, PrepareStep(*this, view, examples.inputs(), examples.targets(),
                                          batch.input_gradients));
    RETURN_IF_ERROR(judge.stepped(examples.targets(), learned.loss));
  }
  std::ranges::move(counted.rows, std::back_inserter(learned.batch.rows));
  return learned;
}

absl::StatusOr<Learned> GradientLearner::Preview(ReadView view, EventBatch& batch) const {
  kvstore::WriteBatch unused;
  ASSIGN_OR_RETURN(const Examples examples, ExamplesOf(*this, view, batch, unused));
  if (weighs_events_alike()) {
    return EventSteps(*this, batch.graph, batch.statistics)
        .DryRun(view, examples.inputs(), examples.targets(), batch.input_gradients);
  }
  // Drawn ids borrow from the view.
  return Differentiate(*this, examples.ranking ? view.Borrow() : std::move(view), examples.inputs(),
                       examples.targets(), batch.input_gradients);
}

}  // namespace factord::engine
