#include "engine/kinds/two_tower/live.h"

#include <algorithm>
#include <vector>

#include "engine/data/events.h"
#include "engine/data/labels.h"
#include "engine/data/vectors.h"
#include "engine/eval/quality.h"
#include "engine/gradient/negatives.h"
#include "engine/gradient/pass.h"
#include "engine/kinds/two_tower/graph.h"
#include "engine/kinds/two_tower/user_tower.h"
#include "engine/math/kernels.h"
#include "engine/search/retriever.h"
#include "kvstore/optim/initializer.h"
#include "kvstore/update/push.h"

namespace factord::engine {
namespace {

// Each negative's row is written, so a few events get few.
constexpr size_t kFewNegatives = 15;
constexpr size_t kManyNegatives = 255;

struct LiveExample {
  kvstore::Id user;
  kvstore::Id item;
  PooledItems before;
};

absl::StatusOr<std::vector<LiveExample>> LiveExamplesOf(const kvstore::ReadView& view,
                                                        const kvstore::PairTable& history,
                                                        const Inputs& all) {
  ASSIGN_OR_RETURN(kvstore::IdMap<EventList> lists, EventList::Read(view, all.ids(kUsers)));
  std::vector<LiveExample> examples;
  for (const auto& [user, event] : UserEventsOf(all)) {
    EventList& list = lists.at(user);
    examples.push_back({user, event.item, PooledItems::Of(list.UpTo(event.time), history, user)});
    list.Add(event);
  }
  return examples;
}

absl::Status JudgeLiveExamples(const kvstore::ReadView& view, size_t factors,
                               std::span<const LiveExample> examples,
                               const kvstore::PairTable& history,
                               const kvstore::PairTable& popularity, Statistics& statistics) {
  constexpr size_t kUsuallyJudged = 32;
  ASSIGN_OR_RETURN(const UserTower tower, UserTower::Read(view, factors));
  ASSIGN_OR_RETURN(const kvstore::Table* known, view.BorrowTable(kItemTower));
  for (const size_t event : EventsToJudge(examples.size(), kUsuallyJudged, statistics)) {
    const auto& [user, item, before] = examples[event];
    if (known->index().Find(item) == kvstore::kNoSlot) {
      RecordQuality(1, {}, statistics);
      continue;
    }
    std::vector<kvstore::Id> items = {item};
    ItemSampler draw(known->index(), statistics.quality().events());
    for (int i = 0; i < HitTrial::kRivals; ++i) {
      const kvstore::Id rival = draw.Next().value_or(item);
      if (rival != item && !history.Find(user, rival)) items.push_back(rival);
    }
    ASSIGN_OR_RETURN(const std::vector<float> vector, tower.VectorOf(before, view));
    ASSIGN_OR_RETURN(const std::vector<float> rows, ReadVectors(view, kItemTower, items, factors));
    std::vector<float> scores(items.size());
    AddRowDots(factors, rows, vector, scores);
    const auto scores_at = [&](size_t i) {
      return MetricPair{scores[i], static_cast<double>(popularity.CountTo(items[i]))};
    };
    HitTrial trial(scores_at(0));
    for (size_t i = 1; i < items.size(); ++i) trial.Meet(scores_at(i));
    if (before.items.ids.empty()) trial.FallBack();
    RecordQuality(1, trial.hits(), statistics);
  }
  return absl::OkStatus();
}

// The negatives are drawn evenly, so their corrections are all alike. An item that has had no
// events is none, unless the model has no others.
Inputs InputsOfLiveStep(std::span<const LiveExample> examples, size_t negatives, ItemSampler draw) {
  Inputs::Ids items;
  Bags pooled;
  Bags last;
  for (const auto& [user, item, before] : examples) {
    items.push_back(item);
    pooled.ids.insert(pooled.ids.end(), before.items.ids.begin(), before.items.ids.end());
    pooled.weights.insert(pooled.weights.end(), before.weights.begin(), before.weights.end());
    if (before.items.dated > 0) last.ids.push_back(before.items.ids.front());
    for (Bags* bags : {&pooled, &last}) bags->offsets.push_back(bags->ids.size());
  }
  const Inputs::Ids own = items;
  for (size_t n = 0; n < negatives; ++n) items.push_back(draw.Next().value_or(own[n % own.size()]));
  for (Bags* bags : {&pooled, &last}) bags->offsets.resize(items.size() + 1, bags->ids.size());
  last.weights.resize(last.ids.size(), 1);

  Inputs inputs;
  inputs.Set(kCorrections, inputs.Keep(std::vector<float>(items.size())));
  inputs.Set(kItems, std::move(items));
  inputs.Set(kPooledItems, std::move(pooled));
  inputs.Set(kLastItem, std::move(last));
  return inputs;
}

// Details that match no learned term give a row of zeros, and among only such rows no step ever
// moves one. So an event starts it as it does a new row.
void StartEmptyRows(const kvstore::Table& table, const kvstore::IdMap<bool>& has_event,
                    kvstore::RowUpdate& rows) {
  const v1::TableSpec& spec = table.info().spec();
  const kvstore::InitialRows initial(spec.initializer(), rows.table);
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    const std::span<float> vector(&rows.records[i * table.record_width()], spec.width());
    if (has_event.contains(rows.ids[i]) && IsZeroVector(vector)) initial.Fill(rows.ids[i], vector);
  }
}

absl::StatusOr<Learned> TakeLiveStep(const BoundGraph& bound, const kvstore::ReadView& view,
                                     const Inputs& inputs, size_t examples) {
  const Wanted wanted{.tables = {kItemTower}};
  const std::vector<float> labels(examples);
  ASSIGN_OR_RETURN(Pass pass, Pass::Read(bound, view, inputs, labels, wanted));
  for (Pass::Share& share : pass.shares())
    RETURN_IF_ERROR(ReadDense(bound.graph, view, wanted, share.feed));
  const BoundGraph& chosen = pass.ChooseDevices(bound, Purpose::kTrain);
  const std::vector<Workspaces::Lease> workspaces = TakeWorkspaces(chosen);
  ASSIGN_OR_RETURN(Learned learned, pass.Run(chosen, workspaces));
  ASSIGN_OR_RETURN(const std::vector<TableGradient> gradients,
                   pass.TakeGradients(bound.graph, view, learned.rejections));

  // Only its own event gives an item a row, and not a history that names one which was deleted.
  ASSIGN_OR_RETURN(const kvstore::Table* known, view.BorrowTable(kItemTower));
  kvstore::IdMap<bool> has_event;
  for (const kvstore::Id item : inputs.ids(kItems).first(examples)) has_event[item] = true;
  const auto keeper = std::make_shared<kvstore::IdKeeper>();
  kvstore::Gradients sums;
  for (const auto& [rows, values] : gradients) {
    const size_t width = values.size() / rows.ids.size();
    kvstore::Rows& sum = sums[rows.table];
    for (size_t i = 0; i < rows.ids.size(); ++i) {
      if (known->index().Find(rows.ids[i]) == kvstore::kNoSlot && !has_event.contains(rows.ids[i]))
        continue;
      keeper->Keep(sum.ids.emplace_back(rows.ids[i]));
      for (const float value : values.subspan(i * width, width))
        sum.values.push_back(value * static_cast<float>(examples));
    }
  }
  ASSIGN_OR_RETURN(learned.batch, kvstore::PrepareSteps(view, std::move(sums)));
  for (kvstore::RowUpdate& rows : learned.batch.rows) StartEmptyRows(*known, has_event, rows);
  learned.batch.kept_ids = keeper;
  return learned;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Buckets>> CompileLiveSteps(const Learner& learner) {
  Buckets::Graphs graphs;
  for (const size_t negatives : {kFewNegatives, kManyNegatives}) {
    ASSIGN_OR_RETURN(graphs[std::to_string(negatives)],
                     CompileSharedNegatives(KeptTowers(learner.spec().factors()), negatives));
  }
  return std::make_unique<Buckets>(std::move(graphs), learner.buckets()->placement());
}

absl::StatusOr<Learned> StepTowers(const Learner& learner, Buckets& graphs,
                                   const kvstore::ReadView& view, EventBatch& batch) {
  ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                   view.LinksOf(kvstore::LinkSet::kHistory, batch.all.ids(kUsers)));
  ASSIGN_OR_RETURN(const kvstore::PairTable* popularity, view.BorrowPopularity());
  ASSIGN_OR_RETURN(const std::vector<LiveExample> examples,
                   LiveExamplesOf(view, *history, batch.all));
  RETURN_IF_ERROR(JudgeLiveExamples(view, learner.spec().factors(), examples, *history, *popularity,
                                    batch.statistics));

  const size_t negatives = examples.size() <= kFewNegatives ? kFewNegatives : kManyNegatives;
  const ItemSampler draw(popularity->targets(),
                         learner.spec().seed() + batch.statistics.labels().count());
  AddToSummary(batch.labels, batch.statistics);
  ASSIGN_OR_RETURN(const BoundGraph* bound, graphs.Bind(std::to_string(negatives)));
  return TakeLiveStep(*bound, view, InputsOfLiveStep(examples, negatives, draw), examples.size());
}

}  // namespace factord::engine
