// Outlier clamping, which keeps one wild label, such as a timestamp among ratings, from moving
// every score.
//
// An outlier lies beyond a fence that is set by the tails of the other labels. Where those end
// abruptly, as a scale of stars does, the fence is close; where they thin out, as prices do, it is
// far. An outlier is clamped to the highest or the lowest label that is not an outlier.

#ifndef FACTORD_ENGINE_DATA_OUTLIERS_H_
#define FACTORD_ENGINE_DATA_OUTLIERS_H_

#include <span>

#include "engine/data/statistics.h"

namespace factord::engine {

// Clamps the outliers among a Fit's labels, and returns their number.
size_t ClampOutliers(std::span<float> labels);

// Clamps each label that is an outlier among those before it, and returns their number. The
// statistics must not count the labels yet. They remember a little of each outlier, so a lasting
// change of scale is followed after some dozens of labels.
size_t ClampNewOutliers(std::span<float> labels, Statistics& statistics);

// Gives the statistics of a new model the tails of its labels, for ClampNewOutliers.
void RecordTails(std::span<const float> labels, Statistics& statistics);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_OUTLIERS_H_
