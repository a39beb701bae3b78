#include "engine/kinds/two_tower/learner.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "engine/kinds/two_tower/graph.h"
#include "engine/kinds/two_tower/item_tower.h"
#include "engine/kinds/two_tower/retriever.h"
#include "engine/kinds/two_tower/training.h"
#include "engine/math/kernels.h"

namespace factord::engine {

absl::StatusOr<Scores> TwoTowerLearner::Score(kvstore::ReadView view, const Inputs& inputs) const {
  ASSIGN_OR_RETURN(const Graph* asked, FindRequestGraph(inputs.bucket()));
  ASSIGN_OR_RETURN(const size_t examples, inputs.CheckForScoring(*asked));
  Scores scores{kvstore::Floats(examples, 0), std::vector<bool>(examples), view.version()};
  if (examples == 0) return scores;

  const size_t factors = spec().factors();
  const kvstore::DistinctIds users = inputs.DistinctIds(kUsers);
  ASSIGN_OR_RETURN(const TowerQueries towers, TowerQueries::Open(view, factors));
  std::vector<Query> queries;
  constexpr size_t kUsersAtOnce = 256;
  for (size_t first = 0; first < users.ids.size(); first += kUsersAtOnce) {
    const auto some =
        std::span(users.ids).subspan(first, std::min(kUsersAtOnce, users.ids.size() - first));
    ASSIGN_OR_RETURN(std::vector<Query> more, towers.Of(some, {}));
    std::ranges::move(more, std::back_inserter(queries));
  }
  const std::span<const kvstore::Id> ids = inputs.ids(kItems);
  ASSIGN_OR_RETURN(const kvstore::RowUpdate items,
                   view.ReadWithoutState(kItemTower, {ids.begin(), ids.end()}));
  for (size_t i = 0; i < examples; ++i) {
    const size_t item = i % ids.size();
    if (items.slots[item] == kvstore::kNoSlot) continue;
    const Query& query = queries[users.positions[i % users.positions.size()]];
    AddRowDots(factors, query.vector, {&items.records[item * factors], factors},
               {&scores.values[i], 1});
    scores.known[i] = query.known;
  }
  RETURN_IF_ERROR(CheckNoOverflow(scores));
  return scores;
}

absl::StatusOr<std::unique_ptr<Retriever>> TwoTowerLearner::OpenRetriever(
    const kvstore::ReadView& view) const {
  return OpenTowerRetriever(view, spec().factors());
}

absl::Status TwoTowerLearner::LearnDetails(const kvstore::ReadView& view,
                                           const kvstore::BlobTable& before,
                                           kvstore::WriteBatch& batch) const {
  const std::vector<TermsChange> changes = TermsChangesOf(before, batch.blobs);
  return changes.empty() ? absl::OkStatus()
                         : ChangeItemTowers(view, spec().factors(), changes, batch);
}

absl::StatusOr<kvstore::Contents> TwoTowerLearner::Fit(const FitContext& context) const {
  constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();
  if (context.events == nullptr) return InvalidArgument("a two_tower takes only users and items");
  const std::vector<Example> pairs = context.pairs->Examples();
  const FitItems items(*context.pairs, context.details);
  RETURN_IF_ERROR(context.memory.RaiseTo(context.memory.bytes() + items.bytes() +
                                         4 * pairs.size() * sizeof(Example)));
  ASSIGN_OR_RETURN(kvstore::Contents contents, context.untrained(LabelsOf(pairs)));

  v1::FitProgress progress = context.pairs->Counted();
  const bool searches =
      pairs.size() >= kMinRowsToSplit && (spec().epochs() == 0 || context.validates);
  const double middle = searches ? 0.6 : 0;
  const auto observer = [&](double fraction) {
    progress.set_tower_steps(progress.tower_steps() + 1);
    progress.set_fraction(progress.epochs() == 0 ? middle * fraction
                                                 : std::lerp(middle, 1.0, fraction));
    return context.observer(progress);
  };
  const v1::TableSpec& table = contents.tables().at(kItemTower)->info().spec();
  ASSIGN_OR_RETURN(
      const auto training,
      TowerTraining::Open(spec(), context, items,
                          {table.optimizer(), static_cast<size_t>(spec().batch_size()), observer}));
  int epochs = spec().epochs() > 0 ? spec().epochs() : kEpochsWithoutSplit;
  if (searches) {
    ASSIGN_OR_RETURN(const auto search,
                     training->SearchEpochs(pairs, std::numeric_limits<double>::infinity(),
                                            spec().epochs(), kNoLimit));
    if (search) {
      epochs = search->epochs;
      *progress.mutable_validation() = search->validation;
    }
  }
  progress.set_epochs(epochs);
  ASSIGN_OR_RETURN(const TrainedTowers towers, training->Train(epochs, kNoLimit));
  RETURN_IF_ERROR(towers.WriteTo(items, contents));
  return contents;
}

absl::StatusOr<Learned> TwoTowerLearner::Learn(const kvstore::ReadView& view,
                                               EventBatch& batch) const {
  RETURN_IF_ERROR(live_steps_.status());
  return StepTowers(*this, **live_steps_, view, batch);
}

absl::StatusOr<Learned> TwoTowerLearner::Preview(kvstore::ReadView view, EventBatch& batch) const {
  ASSIGN_OR_RETURN(const Learned learned, Learn(view, batch));
  return Learned{.loss = learned.loss};
}

absl::Status TwoTowerLearner::CheckEventCount(size_t events) const {
  const size_t most = (size_t{1} << 20) / std::max(spec().factors(), 64);
  if (events <= most) return absl::OkStatus();
  return ResourceExhausted("the batch has {} events, and this model takes {}; split it, or use Fit",
                           events, most);
}

}  // namespace factord::engine
