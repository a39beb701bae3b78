// Live quality: how a model does on events just before it learns from them, beside a naive
// baseline.

#ifndef FACTORD_ENGINE_EVAL_QUALITY_H_
#define FACTORD_ENGINE_EVAL_QUALITY_H_

#include <span>

#include "engine/data/statistics.h"
#include "engine/graph/graph.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The live figures are about so many of the last events that were judged.
inline constexpr size_t kQualityWindow = 10'000;

// How the model and its baseline did on some events.
struct Marks {
  double model = 0;
  double baseline = 0;
};

// Adds the mean marks of so many events to the running figures.
void RecordQuality(size_t events, Marks mean, Statistics& statistics);

// Judges a graph by its mean loss on some labels. `seen` counts those before them, and
// then these too.
void JudgeLoss(const Graph& graph, v1::LabelSummary& seen, std::span<const float> labels,
               double loss, Statistics& statistics);

v1::Quality DescribeQuality(const v1::ModelSpec& spec, const storage::v1::QualitySums& sums);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EVAL_QUALITY_H_
