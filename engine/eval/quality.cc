#include "engine/eval/quality.h"

#include <cmath>

namespace factord::engine {
namespace {

double BaselineLoss(const Graph& graph, const v1::LabelSummary& seen, double label) {
  if (graph.loss == v1::LOSS_SOFTMAX) return std::log(graph.output_width());
  if (graph.loss != v1::LOSS_LOGISTIC) return (label - seen.mean()) * (label - seen.mean());
  // Smooths with one label of each class, so that no probability is 0.
  const auto count = static_cast<double>(seen.count());
  const double chance = (seen.mean() * count + 1) / (count + 2);
  return -label * std::log(chance) - (1 - label) * std::log1p(-chance);
}

}  // namespace

std::vector<size_t> EventsToJudge(size_t events, size_t usual, const Statistics& statistics) {
  const size_t unfilled =
      kQualityWindow - std::min<size_t>(kQualityWindow, statistics.quality().events());
  std::vector<size_t> places(std::min(events, std::max(usual, unfilled)));
  for (size_t n = 0; n < places.size(); ++n) places[n] = (2 * n + 1) * events / (2 * places.size());
  return places;
}

void HitTrial::Meet(MetricPair rival) {
  const auto defeat = [](double ours, double theirs) {
    return ours == theirs ? 0.5 : static_cast<double>(ours < theirs);
  };
  defeats_.model += defeat(scores_.model, rival.model);
  defeats_.baseline += defeat(scores_.baseline, rival.baseline);
}

MetricPair HitTrial::hits() const {
  constexpr double kMaxDefeats = 9;
  return {static_cast<double>(defeats_.model <= kMaxDefeats),
          static_cast<double>(defeats_.baseline <= kMaxDefeats)};
}

void RecordQuality(size_t events, MetricPair mean, Statistics& statistics) {
  storage::v1::QualitySums& sums = *statistics.mutable_quality();
  const auto count = static_cast<double>(events);
  const double kept = std::exp(-count / kQualityWindow);
  sums.set_events(sums.events() + events);
  sums.set_weight(sums.weight() * kept + count);
  sums.set_model(sums.model() * kept + count * mean.model);
  sums.set_baseline(sums.baseline() * kept + count * mean.baseline);
}

void RecordLoss(const Graph& graph, v1::LabelSummary& seen, std::span<const float> labels,
                double loss, Statistics& statistics) {
  double baseline = 0;
  for (const float label : labels) {
    baseline += BaselineLoss(graph, seen, label);
    seen.set_count(seen.count() + 1);
    seen.set_mean(seen.mean() + (label - seen.mean()) / static_cast<double>(seen.count()));
  }
  RecordQuality(labels.size() / graph.label_width(),
                {loss, baseline / static_cast<double>(labels.size())}, statistics);
}

v1::Quality DescribeQuality(const v1::ModelSpec& spec, const storage::v1::QualitySums& sums) {
  v1::Quality quality;
  quality.set_measure(spec.loss() == v1::LOSS_SQUARED ? v1::MEASURE_RMSE : v1::MEASURE_LOG_LOSS);
  if (spec.task() == v1::TASK_RANK) quality.set_measure(v1::MEASURE_HIT_RATE);
  const auto measured = [&](double sum) {
    return quality.measure() == v1::MEASURE_RMSE ? std::sqrt(sum / sums.weight())
                                                 : sum / sums.weight();
  };
  quality.set_events(sums.events());
  quality.set_value(measured(sums.model()));
  quality.set_baseline(measured(sums.baseline()));
  return quality;
}

}  // namespace factord::engine
