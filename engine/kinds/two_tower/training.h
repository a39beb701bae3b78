// The training of two towers from nothing.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_TRAINING_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_TRAINING_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "engine/exec/buckets.h"
#include "engine/kinds/two_tower/batches.h"
#include "engine/learner/fit_context.h"
#include "engine/math/algebra.h"

namespace factord::engine {

// Two towers that a Fit has trained. Items are places in its FitItems.
struct TrainedTowers {
  std::vector<float> VectorOf(const UserItems& user) const;

  // Writes the rows that a model keeps into its tables. Those of kItemTower get the optimizer's
  // state too, if the table has the same optimizer.
  absl::Status WriteTo(const FitItems& ids, kvstore::Contents& contents) const;

  kvstore::Contents tables;  // Those of TowersToFit.
  Factors items{0, 1};       // Their whole vectors.
  UserTower user_tower;
};

// Trains two towers on some of a Fit's pairs, where the spec places the dense group. One seed gives
// one result. It borrows all it is given.
class TowerTraining {
 public:
  struct Settings {
    v1::Optimizer optimizer;
    size_t batch_size = 0;  // At most.

    // Hears how far a search or a training is, from 0 to 1. An error ends it.
    std::function<absl::Status(double fraction)> observer;
  };

  // The towers after the epoch that did best on each of some users' last items.
  struct Search {
    TrainedTowers towers;
    int epochs = 0;
    v1::Validation validation;
  };

  static absl::StatusOr<std::unique_ptr<TowerTraining>> Open(const v1::ModelSpec& spec,
                                                             const FitContext& context,
                                                             const FitItems& items,
                                                             Settings settings);

  TowerTraining(const v1::ModelSpec& spec, const FitContext& context, const FitItems& items,
                Settings settings, std::unique_ptr<Buckets> graph);

  // Returns the steps that it has taken so far.
  size_t steps() const { return steps_; }

  // Searches on those pairs' events before `end`, for just `epochs` unless that is 0. It stops
  // after `max_steps`. Returns nothing if no user has two items.
  absl::StatusOr<std::optional<Search>> SearchEpochs(std::span<const Example> pairs, double end,
                                                     int epochs, size_t max_steps);

  // Trains on all the Fit's pairs and events.
  absl::StatusOr<TrainedTowers> Train(int epochs, size_t max_steps);

 private:
  size_t BatchSizeFor(const Sequences& sequences) const;
  size_t StepsInEpoch(const Sequences& sequences) const;
  absl::StatusOr<kvstore::Contents> NewTables() const;
  absl::Status TakeSteps(size_t steps, const Sequences& sequences, TowerBatches& batches,
                         kvstore::Contents& tables,
                         absl::FunctionRef<double(size_t step)> fraction_at);
  absl::StatusOr<TrainedTowers> Fold(const TowerBatches& batches,
                                     const kvstore::Contents& tables) const;

  const v1::ModelSpec& spec_;
  const FitContext& context_;
  const FitItems& items_;
  const Settings settings_;
  const std::unique_ptr<Buckets> graph_;
  const size_t other_bytes_;  // All of the Fit's charge but this.
  size_t steps_ = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_TRAINING_H_
