#ifndef FACTORD_ENGINE_DATA_LABELS_H_
#define FACTORD_ENGINE_DATA_LABELS_H_

#include <absl/status/statusor.h>

#include <span>

#include "engine/data/statistics.h"
#include "engine/learner/learner.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Labels must be finite, and so small that the square of an error is too. A larger
// one would enter the mean, and then every ordinary batch would overflow.
absl::Status CheckLabels(std::span<const float> labels);

// There must be at least one.
v1::LabelSummary SummaryOf(std::span<const float> labels);

absl::StatusOr<v1::LabelSummary> ReadLabelSummary(const kvstore::ReadView& view);

// What an mf adds to every score.
absl::StatusOr<float> ReadMean(const kvstore::ReadView& view);

// If the table is the mean of an mf, keeps labels from moving it. That is for factors that were
// learned elsewhere, whose every score the first label would shift.
void HoldMean(const v1::ModelSpec& model, kvstore::TableUpdate& table);

// Whether the model is an mf whose mean follows its labels.
absl::StatusOr<bool> CountsMean(const v1::ModelSpec& spec, const kvstore::ReadView& view);

// Counts the labels, of which there is at least one, in the statistics. For an mf that rates,
// `batch` counts them in the table of the mean. Returns how far that moves every score.
absl::StatusOr<float> CountLabels(const Binding& binding, const kvstore::ReadView& view,
                                  std::span<const float> labels, Statistics& statistics,
                                  kvstore::WriteBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_LABELS_H_
