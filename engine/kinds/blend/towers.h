// The signal `towers` in a blend's Fit. It takes minutes where the rest takes seconds, so a
// requested Fit leaves it to a follow-up.

#ifndef FACTORD_ENGINE_KINDS_BLEND_TOWERS_H_
#define FACTORD_ENGINE_KINDS_BLEND_TOWERS_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/data/id_tables.h"
#include "engine/kinds/blend/holdout.h"
#include "engine/kinds/two_tower/training.h"

namespace factord::engine {

// Returns the tables that a blend has only while it uses towers.
std::vector<IdTable> TablesOfTowers(int factors);

// Says whether the spec allows towers, and the Fit has enough dated events to show their gain.
bool MayGainByTowers(const v1::ModelSpec& spec, const FitContext& context, const Holdout& holdout);

// Trains towers within the spec's bound on steps: first on the known events, to be judged, and
// then on all. It borrows all it is given.
class BlendTowers {
 public:
  // `observer` hears how far each of the two is, after each step.
  static absl::StatusOr<BlendTowers> TrainOnKnown(const v1::ModelSpec& spec,
                                                  const FitContext& context, const FitItems& items,
                                                  const Holdout& holdout,
                                                  std::function<absl::Status(double)> observer);

  // Returns null if the known events teach nothing.
  const TrainedTowers* on_known() const { return search_ ? &search_->towers : nullptr; }

  // Trains them on all events, and gives the model their tables.
  absl::Status AddTo(kvstore::Contents& contents);

 private:
  const v1::ModelSpec* spec_ = nullptr;
  const FitItems* items_ = nullptr;
  std::unique_ptr<TowerTraining> training_;
  std::optional<TowerTraining::Search> search_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_TOWERS_H_
