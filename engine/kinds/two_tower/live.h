// How a two_tower learns between two Fits.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_LIVE_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_LIVE_H_

#include <memory>

#include "engine/exec/buckets.h"
#include "engine/learner/event_batch.h"
#include "engine/learner/learner.h"

namespace factord::engine {

// Compiles the graphs of live steps, for the devices of the learner's own.
absl::StatusOr<std::unique_ptr<Buckets>> CompileLiveSteps(const Learner& learner);

// Judges the events, and takes one step on the sum of their losses. Each is foretold from its
// user's events before it. Only items' vectors move: the terms and the dense layer wait for a Fit,
// since a step on those would outdate every kept vector.
absl::StatusOr<Learned> StepTowers(const Learner& learner, Buckets& graphs,
                                   const kvstore::ReadView& view, EventBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_LIVE_H_
