// Live quality: how a model does on events just before it learns from them, beside a naive
// baseline.

#ifndef FACTORD_ENGINE_EVAL_QUALITY_H_
#define FACTORD_ENGINE_EVAL_QUALITY_H_

#include <span>

#include "engine/data/statistics.h"
#include "engine/graph/graph.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The live figures cover about this many of the latest evaluated events.
inline constexpr size_t kQualityWindow = 10'000;

// A metric's value for the model and for its baseline.
struct MetricPair {
  double model = 0;
  double baseline = 0;
};

// Adds the mean metric of `events` events to the running figures.
void RecordQuality(size_t events, MetricPair mean, Statistics& statistics);

// Records a graph's mean loss on some labels as its live quality. `seen` summarizes the earlier
// labels, and these are added to it.
void RecordLoss(const Graph& graph, v1::LabelSummary& seen, std::span<const float> labels,
                double loss, Statistics& statistics);

v1::Quality DescribeQuality(const v1::ModelSpec& spec, const storage::v1::QualitySums& sums);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EVAL_QUALITY_H_
