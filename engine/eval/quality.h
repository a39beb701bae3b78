// Live quality: how a model does on events just before it learns from them, beside a naive
// baseline.

#ifndef FACTORD_ENGINE_EVAL_QUALITY_H_
#define FACTORD_ENGINE_EVAL_QUALITY_H_

#include <span>
#include <vector>

#include "engine/data/statistics.h"
#include "engine/graph/graph.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The live figures cover about this many of the latest evaluated events.
inline constexpr size_t kQualityWindow = 10'000;

// Returns the places, evenly spaced, of those of a batch's events that are to be evaluated: all
// until the window is full, and then up to `usual`.
std::vector<size_t> EventsToJudge(size_t events, size_t usual, const Statistics& statistics);

// A metric's value for the model and for its baseline.
struct MetricPair {
  double model = 0;
  double baseline = 0;
};

// One event's item against sampled rivals, by the model's scores and by the baseline's. It is a hit
// if it beats all but 9 of 99. A tie counts as half a defeat.
class HitTrial {
 public:
  static constexpr int kRivals = 99;

  explicit HitTrial(MetricPair scores) : scores_(scores) {}

  void Meet(MetricPair rival);

  // Makes the model's outcome the baseline's, for a user whom it gives the baseline's list.
  void FallBack() { defeats_.model = defeats_.baseline; }

  MetricPair hits() const;

 private:
  const MetricPair scores_;
  MetricPair defeats_;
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
