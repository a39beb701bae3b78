// The running summary of a model's labels.

#ifndef FACTORD_ENGINE_DATA_LABELS_H_
#define FACTORD_ENGINE_DATA_LABELS_H_

#include <absl/status/statusor.h>

#include <span>

#include "engine/data/statistics.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Refuses a label that is not finite, or so large that a squared error would overflow. Such a label
// would enter the mean, and then every ordinary batch would overflow.
absl::Status CheckLabels(std::span<const float> labels);

// Summarizes the labels, of which there must be at least one.
v1::LabelSummary SummaryOf(std::span<const float> labels);

// Adds the labels, at least one, to the statistics. Returns the summary of these labels alone.
v1::LabelSummary AddToSummary(std::span<const float> labels, Statistics& statistics);

absl::StatusOr<v1::LabelSummary> ReadLabelSummary(const kvstore::ReadView& view);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_LABELS_H_
