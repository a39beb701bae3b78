// The mean label of an mf, which is counted and not learned.

#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_MEAN_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_MEAN_H_

#include <absl/status/statusor.h>

#include <span>

#include "engine/data/statistics.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Reads what an mf adds to every score.
absl::StatusOr<float> ReadMean(const kvstore::ReadView& view);

// Says whether an mf's mean follows its labels. It does not if it is learned, held or frozen.
absl::StatusOr<bool> CountsMean(const v1::ModelSpec& spec, const kvstore::ReadView& view);

// If `table` is the mean's, keeps labels from moving it. This is for factors that were learned
// elsewhere, where the first label would shift every score.
void HoldMean(kvstore::TableUpdate& table);

// Implements Learner::CountLabels for an mf.
absl::StatusOr<float> CountLabelsInMean(const v1::ModelSpec& spec, const kvstore::ReadView& view,
                                        std::span<const float> labels, Statistics& statistics,
                                        kvstore::WriteBatch& batch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_MEAN_H_
