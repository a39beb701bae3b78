#include "engine/kinds/dot_product/mean.h"

#include <cmath>
#include <utility>

#include "engine/data/labels.h"
#include "engine/data/spec.h"
#include "engine/kinds/dot_product/tables.h"
#include "status/errors.h"

namespace factord::engine {

absl::StatusOr<float> ReadMean(const kvstore::ReadView& view) {
  const kvstore::Id row(0);
  float mean = 0;
  RETURN_IF_ERROR(view.ReadWeights(kMean, {&row, 1}, {&mean, 1}).status());
  return mean;
}

absl::StatusOr<bool> CountsMean(const v1::ModelSpec& spec, const kvstore::ReadView& view) {
  if (spec.task() != v1::TASK_RATE || IsFrozen(spec, kMean)) return false;
  ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(kMean));
  return !table->spec().has_optimizer() && table->spec().lr_mult() != 0;
}

void HoldMean(kvstore::TableUpdate& table) {
  if (table.table == kMean && !table.spec.has_optimizer()) table.spec.set_lr_mult(0);
}

absl::StatusOr<float> CountLabelsInMean(const v1::ModelSpec& spec, const kvstore::ReadView& view,
                                        std::span<const float> labels, Statistics& statistics,
                                        kvstore::WriteBatch& batch) {
  const v1::LabelSummary added = AddToSummary(labels, statistics);
  ASSIGN_OR_RETURN(const bool counted, CountsMean(spec, view));
  if (!counted) return 0;
  const double share =
      static_cast<double>(added.count()) / static_cast<double>(statistics.labels().count());
  // It starts from the table's own value, so that an assigned mean is not thrown away.
  ASSIGN_OR_RETURN(kvstore::RowUpdate mean, view.ReadRecords(kMean, {kvstore::Id(0)}));
  const float before = mean.records[0];
  const float after = mean.records[0] = static_cast<float>(std::lerp(before, added.mean(), share));
  batch.rows.push_back(std::move(mean));
  return after - before;
}

}  // namespace factord::engine
