#include "engine/data/labels.h"

#include <algorithm>
#include <cmath>

#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/spec.h"
#include "status/errors.h"

namespace factord::engine {

absl::Status CheckLabels(std::span<const float> labels) {
  constexpr float kLargest = 1e15F;
  const auto bad =
      std::ranges::find_if_not(labels, [](float y) { return std::abs(y) <= kLargest; });
  if (bad == labels.end()) return absl::OkStatus();
  return InvalidArgument("labels[{}] is {}; it must be from {:g} to {:g}", bad - labels.begin(),
                         *bad, -kLargest, kLargest);
}

v1::LabelSummary SummaryOf(std::span<const float> labels) {
  float lowest = labels[0];
  float highest = labels[0];
  double sum = 0;
  for (const float label : labels) {
    lowest = std::min(lowest, label);
    highest = std::max(highest, label);
    sum += label;
  }
  v1::LabelSummary summary;
  summary.set_count(labels.size());
  summary.set_mean(sum / static_cast<double>(labels.size()));
  double squares = 0;
  for (const float label : labels) squares += (label - summary.mean()) * (label - summary.mean());
  summary.set_deviation(std::sqrt(squares / static_cast<double>(labels.size())));
  summary.set_min(lowest);
  summary.set_max(highest);
  return summary;
}

absl::StatusOr<v1::LabelSummary> ReadLabelSummary(const kvstore::ReadView& view) {
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  return statistics.labels();
}

absl::StatusOr<float> ReadMean(const kvstore::ReadView& view) {
  const kvstore::Id row(0);
  float mean = 0;
  RETURN_IF_ERROR(view.ReadWeights(kMean, {&row, 1}, {&mean, 1}).status());
  return mean;
}

void HoldMean(const v1::ModelSpec& model, kvstore::TableUpdate& table) {
  if (model.kind() == v1::KIND_MF && table.table == kMean && !table.spec.has_optimizer()) {
    table.spec.set_lr_mult(0);
  }
}

absl::StatusOr<bool> CountsMean(const v1::ModelSpec& spec, const kvstore::ReadView& view) {
  if (spec.kind() != v1::KIND_MF || spec.task() != v1::TASK_RATE || IsFrozen(spec, kMean))
    return false;
  ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(kMean));
  return !table->spec().has_optimizer() && table->spec().lr_mult() != 0;  // Not learned or held.
}

absl::StatusOr<float> CountLabels(const Binding& binding, const kvstore::ReadView& view,
                                  std::span<const float> labels, Statistics& statistics,
                                  kvstore::WriteBatch& batch) {
  const v1::LabelSummary added = SummaryOf(labels);
  v1::LabelSummary& summary = *statistics.mutable_labels();
  // A summary of format 1 has no deviation, so a quarter of its range stands in.
  const double deviation =
      summary.deviation() > 0 ? summary.deviation() : (summary.max() - summary.min()) / 4;
  summary.set_min(summary.count() == 0 ? added.min() : std::min(summary.min(), added.min()));
  summary.set_max(summary.count() == 0 ? added.max() : std::max(summary.max(), added.max()));
  summary.set_count(summary.count() + added.count());
  const double share = static_cast<double>(added.count()) / static_cast<double>(summary.count());
  const double gap = added.mean() - summary.mean();
  summary.set_deviation(
      std::sqrt(std::lerp(deviation * deviation, added.deviation() * added.deviation(), share) +
                share * (1 - share) * gap * gap));
  summary.set_mean(std::lerp(summary.mean(), added.mean(), share));

  ASSIGN_OR_RETURN(const bool counted, CountsMean(binding.spec, view));
  if (!counted) return 0;

  // From the table's own value, so that an assigned mean is not thrown away.
  ASSIGN_OR_RETURN(kvstore::RowUpdate mean, view.ReadRecords(kMean, {kvstore::Id(0)}));
  const float before = mean.records[0];
  const float after = mean.records[0] = static_cast<float>(std::lerp(before, added.mean(), share));
  batch.rows.push_back(std::move(mean));
  return after - before;
}

}  // namespace factord::engine
