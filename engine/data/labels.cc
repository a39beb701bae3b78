#include "engine/data/labels.h"

#include <algorithm>
#include <cmath>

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

v1::LabelSummary AddToSummary(std::span<const float> labels, Statistics& statistics) {
  v1::LabelSummary added = SummaryOf(labels);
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
  return added;
}

}  // namespace factord::engine
