#include "engine/kinds/blend/towers.h"

#include <utility>

#include "engine/kinds/two_tower/graph.h"
#include "kvstore/update/table_spec.h"

namespace factord::engine {

std::vector<IdTable> TablesOfTowers(int factors) {
  return {{.name = kItemTower, .input = kItems, .width = factors, .optional = true},
          {.name = kTermTower, .width = factors, .optional = true},
          {.name = kUserTowerWeight, .width = 2 * factors, .optional = true},
          {.name = kUserTowerBias, .width = factors, .optional = true}};
}

bool MayGainByTowers(const v1::ModelSpec& spec, const FitContext& context, const Holdout& holdout) {
  constexpr size_t kMinDatedEvents = 2000;
  return spec.blend().tower_steps() > 1 && holdout.is_by_time() &&
         context.events->dated().size() >= kMinDatedEvents;
}

absl::StatusOr<BlendTowers> BlendTowers::TrainOnKnown(
    const v1::ModelSpec& spec, const FitContext& context, const FitItems& items,
    const Holdout& holdout, std::function<absl::Status(double)> observer) {
  BlendTowers towers;
  towers.spec_ = &spec;
  towers.items_ = &items;
  ASSIGN_OR_RETURN(towers.training_,
                   TowerTraining::Open(spec, context, items,
                                       {TowerOptimizer(), kTowerBatchSize, std::move(observer)}));
  ASSIGN_OR_RETURN(towers.search_,
                   towers.training_->SearchEpochs(holdout.known, holdout.time, /*epochs=*/0,
                                                  spec.blend().tower_steps() / 2));
  return towers;
}

absl::Status BlendTowers::AddTo(kvstore::Contents& contents) {
  const int epochs = std::exchange(search_, std::nullopt).value_or(TowerTraining::Search()).epochs;
  ASSIGN_OR_RETURN(const TrainedTowers towers,
                   training_->Train(epochs, spec_->blend().tower_steps() - training_->steps()));
  kvstore::WriteBatch batch;
  for (const IdTable& derived : TablesOfTowers(spec_->factors())) {
    v1::TableSpec table;
    table.set_width(derived.width);
    if (derived.input == kItems) table.set_precision(spec_->precision());
    ASSIGN_OR_RETURN(table, kvstore::ResolveTableSpec(std::move(table), spec_->seed()));
    batch.tables.push_back({derived.name, std::move(table)});
  }
  RETURN_IF_ERROR(contents.Apply(batch));
  return towers.WriteTo(*items_, contents);
}

}  // namespace factord::engine
