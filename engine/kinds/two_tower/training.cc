#include "engine/kinds/two_tower/training.h"

#include <algorithm>
#include <cmath>

#include "engine/data/vectors.h"
#include "engine/eval/rank_validator.h"
#include "engine/kinds/two_tower/graph.h"
#include "kvstore/optim/optimizer.h"
#include "kvstore/update/assign.h"
#include "kvstore/update/table_spec.h"

namespace factord::engine {
namespace {

// A search ends once it has found nothing better for both so many epochs and so many steps.
constexpr int kTowerPatienceEpochs = 3;
constexpr size_t kTowerPatienceSteps = 300;
constexpr int kMaxTowerEpochs = 100;

absl::Status CopyWeights(const kvstore::Contents& from, const char* name, kvstore::Contents& to) {
  const kvstore::Table& table = *from.tables().at(name);
  const size_t width = table.info().spec().width();
  std::vector<kvstore::Id> ids;
  for (kvstore::Slot slot = 0; slot < table.index().size(); ++slot)
    ids.push_back(table.index().IdAt(slot));
  ASSIGN_OR_RETURN(const std::vector<float> values,
                   ReadVectors(kvstore::ReadView(from), name, ids, width));
  const kvstore::TableRows rows{name, ids, values};
  ASSIGN_OR_RETURN(const kvstore::WriteBatch batch,
                   kvstore::PrepareAssign(kvstore::ReadView(to), {&rows, 1}));
  return to.Apply(batch);
}

}  // namespace

std::vector<float> TrainedTowers::VectorOf(const UserItems& user) const {
  std::vector<float> rows;
  for (const kvstore::Id item : user.ids)
    rows.insert(rows.end(), items.Row(item.value()).begin(), items.Row(item.value()).end());
  return user_tower.VectorOf(PooledItems(user), rows);
}

absl::Status TrainedTowers::WriteTo(const FitItems& ids, kvstore::Contents& contents) const {
  for (const char* name : {kTermTower, kUserTowerWeight, kUserTowerBias})
    RETURN_IF_ERROR(CopyWeights(tables, name, contents));

  const kvstore::Table& trained = *tables.tables().at(kItemTower);
  const kvstore::Table& kept = *contents.tables().at(kItemTower);
  const size_t width = kept.record_width();
  const bool has_state = width == trained.record_width();
  kvstore::RowUpdate rows{kItemTower,
                          {ids.ids().begin(), ids.ids().end()},
                          kvstore::Floats(ids.ids().size() * width, 0),
                          has_state ? trained.info().steps() : 0};
  for (size_t item = 0; item < rows.ids.size(); ++item) {
    const std::span<float> record(&rows.records[item * width], width);
    const kvstore::Slot slot = trained.index().Find(kvstore::Id(static_cast<int64_t>(item)));
    if (has_state && slot != kvstore::kNoSlot) trained.ReadAt(slot, record);
    std::ranges::copy(items.Row(item), record.begin());
  }
  kvstore::WriteBatch batch;
  batch.rows.push_back(std::move(rows));
  return contents.Apply(batch);
}

absl::StatusOr<std::unique_ptr<TowerTraining>> TowerTraining::Open(const v1::ModelSpec& spec,
                                                                   const FitContext& context,
                                                                   const FitItems& items,
                                                                   Settings settings) {
  ASSIGN_OR_RETURN(Graph graph,
                   CompileSharedNegatives(TowersToFit(spec.factors()), TowerBatches::kNegatives));
  settings.batch_size = std::min(settings.batch_size, MaxBatchSize(graph));
  ASSIGN_OR_RETURN(Placement placement, FindDevices(spec.placement(), TowerGroups()));
  return std::make_unique<TowerTraining>(
      spec, context, items, std::move(settings),
      std::make_unique<Buckets>(Buckets::Graphs{{"", std::move(graph)}}, std::move(placement)));
}

TowerTraining::TowerTraining(const v1::ModelSpec& spec, const FitContext& context,
                             const FitItems& items, Settings settings,
                             std::unique_ptr<Buckets> graph)
    : spec_(spec),
      context_(context),
      items_(items),
      settings_(std::move(settings)),
      graph_(std::move(graph)),
      other_bytes_(context.memory.bytes()) {}

// A small log would otherwise get too few steps in an epoch.
size_t TowerTraining::BatchSizeFor(const Sequences& sequences) const {
  return std::min(settings_.batch_size, std::max<size_t>(sequences.size() / 16, 64));
}

size_t TowerTraining::StepsInEpoch(const Sequences& sequences) const {
  return (sequences.size() - 1) / BatchSizeFor(sequences) + 1;
}

absl::StatusOr<kvstore::Contents> TowerTraining::NewTables() const {
  ASSIGN_OR_RETURN(const BoundGraph* bound, graph_->Bind(""));
  kvstore::WriteBatch batch;
  for (const auto& [name, parameter] : bound->graph.parameters) {
    v1::TableSpec table;
    table.set_width(static_cast<int>(parameter.width));
    *table.mutable_initializer() = parameter.initializer;
    *table.mutable_optimizer() = settings_.optimizer;
    if (parameter.rows > 0) table.set_lr_mult(kUserLayerRate);
    ASSIGN_OR_RETURN(table, kvstore::ResolveTableSpec(std::move(table), spec_.seed()));
    batch.tables.push_back({name, std::move(table)});
  }
  kvstore::Contents tables;
  RETURN_IF_ERROR(tables.Apply(batch));
  return tables;
}

absl::Status TowerTraining::TakeSteps(size_t steps, const Sequences& sequences,
                                      TowerBatches& batches, kvstore::Contents& tables,
                                      absl::FunctionRef<double(size_t)> fraction_at) {
  ASSIGN_OR_RETURN(const BoundGraph* bound, graph_->Bind(""));
  const auto make_batch = [&](size_t /*index*/) -> absl::StatusOr<FitBatch> {
    return batches.Next(BatchSizeFor(sequences));
  };
  const size_t vectors = items_.ids().size() * spec_.factors() * sizeof(float);
  absl::Status stopped;
  const auto on_step = [&](size_t index) {
    ++steps_;
    // A search also holds its best towers so far, and what it folds after an epoch.
    RETURN_IF_ERROR(
        context_.memory.RaiseTo(other_bytes_ + 3 * (sequences.bytes() + tables.bytes() + vectors)));
    return stopped = settings_.observer(fraction_at(index + 1));
  };
  const absl::Status status = TrainEpoch(spec_, *bound, {steps, make_batch, on_step}, tables);
  return stopped.ok() && absl::IsInvalidArgument(status) ? Within("the fit diverged", status)
                                                         : status;
}

absl::StatusOr<TrainedTowers> TowerTraining::Fold(const TowerBatches& batches,
                                                  const kvstore::Contents& tables) const {
  const kvstore::ReadView view(tables);
  const size_t factors = spec_.factors();
  TrainedTowers towers{.items = Factors(items_.ids().size(), factors)};
  for (const auto& [name, table] : tables.tables()) towers.tables.CopyTable(tables, name);
  ASSIGN_OR_RETURN(towers.user_tower, UserTower::Read(view, factors));
  const kvstore::Table& ids = *tables.tables().at(kItemTower);
  const kvstore::Table& terms = *tables.tables().at(kTermTower);
  std::vector<float> row(factors);
  std::vector<kvstore::Slot> known;
  for (size_t item = 0; item < towers.items.rows(); ++item) {
    const std::span<float> vector = towers.items.Row(item);
    const kvstore::Slot slot = ids.index().Find(kvstore::Id(static_cast<int64_t>(item)));
    if (slot != kvstore::kNoSlot) ids.ReadAt(slot, vector);
    known.clear();
    for (const kvstore::Id term : batches.TermsAt(item)) known.push_back(terms.index().Find(term));
    std::erase(known, kvstore::kNoSlot);
    for (const kvstore::Slot term : known) {
      terms.ReadAt(term, row);
      for (size_t factor = 0; factor < factors; ++factor)
        vector[factor] += row[factor] / static_cast<float>(known.size());
    }
  }
  return towers;
}

absl::StatusOr<std::optional<TowerTraining::Search>> TowerTraining::SearchEpochs(
    std::span<const Example> pairs, double end, int epochs, size_t max_steps) {
  const size_t users = context_.pairs->users().size();
  const size_t items = items_.ids().size();
  const Split split =
      Sequences(pairs, *context_.events, users, end).HoldOutTheLast(pairs, items, spec_.seed());
  if (split.held_out.empty()) return std::nullopt;
  const Sequences sequences(split.training, *context_.events, users, end);
  const RankValidator validator(split, users, items);
  TowerBatches batches(sequences, items_, spec_.factors(), spec_.seed());
  ASSIGN_OR_RETURN(kvstore::Contents tables, NewTables());

  const size_t whole = StepsInEpoch(sequences);
  const int patience =
      std::max(kTowerPatienceEpochs, static_cast<int>(kTowerPatienceSteps / whole));
  Search best;
  for (int epoch = 1;
       max_steps > 0 &&
       epoch <= (epochs > 0 ? epochs : std::min(best.epochs + patience, kMaxTowerEpochs));
       ++epoch) {
    // How long the search takes is unknown, so it only ever nears its end.
    const auto fraction_at = [&](size_t step) {
      return 1 - std::pow(0.85, epoch - 1 + static_cast<double>(step) / static_cast<double>(whole));
    };
    const size_t steps = std::min(whole, max_steps);
    max_steps -= steps;
    RETURN_IF_ERROR(TakeSteps(steps, sequences, batches, tables, fraction_at));
    if (epoch < epochs && max_steps > 0) continue;
    ASSIGN_OR_RETURN(TrainedTowers towers, Fold(batches, tables));
    Factors vectors(validator.judged().size(), spec_.factors());
    for (size_t i = 0; i < vectors.rows(); ++i)
      std::ranges::copy(towers.VectorOf(sequences.LatestOf(validator.judged()[i])),
                        vectors.Row(i).begin());
    const v1::Validation result = validator.Judge(vectors, towers.items, std::vector<float>(items));
    if (best.epochs == 0 || result.ndcg() > best.validation.ndcg())
      best = {std::move(towers), epoch, result};
  }
  return best;
}

absl::StatusOr<TrainedTowers> TowerTraining::Train(int epochs, size_t max_steps) {
  const Sequences sequences(context_.pairs->Examples(), *context_.events,
                            context_.pairs->users().size());
  TowerBatches batches(sequences, items_, spec_.factors(), spec_.seed());
  ASSIGN_OR_RETURN(kvstore::Contents tables, NewTables());
  const size_t steps = std::min(epochs * StepsInEpoch(sequences), max_steps);
  RETURN_IF_ERROR(TakeSteps(steps, sequences, batches, tables, [&](size_t step) {
    return static_cast<double>(step) / static_cast<double>(steps);
  }));
  return Fold(batches, tables);
}

}  // namespace factord::engine
