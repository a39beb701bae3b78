// The replay of a Fit's held-out events.

#ifndef FACTORD_ENGINE_KINDS_BLEND_REPLAY_H_
#define FACTORD_ENGINE_KINDS_BLEND_REPLAY_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <vector>

#include "engine/kinds/blend/holdout.h"
#include "engine/kinds/blend/trend_counts.h"
#include "engine/kinds/blend/trials.h"
#include "engine/kinds/dot_product/solver.h"
#include "engine/kinds/two_tower/training.h"

namespace factord::engine {

// What has learned from the known pairs alone, and what describes the items.
struct KnownSignals {
  const AlsSolver& taste;
  const FitItems& items;
  const TrainedTowers* towers;  // Null if they are not tried.
};

// Goes through the held-out events as a server would meet them, and makes a trial before some of
// the visits. No signal has seen an event when it is predicted. `trends` must have counted nothing
// yet. `keep` gets each trial, and may end the replay.
absl::Status ReplayHoldout(const FitContext& context, const v1::ModelSpec& spec,
                           const Holdout& holdout, const BlendWeights& weights, KnownSignals known,
                           TrendCounts& trends, absl::FunctionRef<absl::Status(Trial)> keep);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_REPLAY_H_
