#include "engine/data/outliers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

namespace factord::engine {
namespace {

constexpr size_t kTailLabels = 17;

// The lowest and the highest labels, each from the outside in.
struct Tails {
  static Tails Of(std::span<const float> labels, size_t size) {
    size = std::min(size, labels.size());
    Tails tails{std::vector<float>(size), std::vector<float>(size)};
    std::ranges::partial_sort_copy(labels, tails.lowest);
    std::ranges::partial_sort_copy(labels, tails.highest, std::greater());
    return tails;
  }

  void Add(float label) {
    const auto add = [label](std::vector<float>& tail, auto outer) {
      if (tail.size() == kTailLabels && !outer(label, tail.back())) return;
      tail.insert(std::ranges::upper_bound(tail, label, outer), label);
      tail.resize(std::min(tail.size(), kTailLabels));
    };
    add(lowest, std::less());
    add(highest, std::greater());
  }

  void Store(Statistics& statistics) const {
    statistics.mutable_lowest_labels()->Assign(lowest.begin(), lowest.end());
    statistics.mutable_highest_labels()->Assign(highest.begin(), highest.end());
  }

  std::vector<float> lowest;
  std::vector<float> highest;
};

struct Fences {
  bool Hold(float label) const { return label >= low && label <= high; }

  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Extrapolates the fences from two points of each tail. Labels beyond the outer one are ignored.
Fences FencesOf(const Tails& tails, size_t count) {
  if (count == 0) return {};
  const size_t inner =
      std::min({std::max<size_t>(count / 25, 2), (count - 1) / 2, tails.lowest.size() - 1});
  const double low = tails.lowest[inner];
  const double high = tails.highest[inner];
  double size = std::max({high - low, std::abs(low), std::abs(high)});
  // Where nearly all labels are 0, any two others set the scale.
  if (size == 0 && inner > 0) size = std::max(-tails.lowest[1], tails.highest[1]);
  if (size <= 0) size = 1;

  // The fewer the labels, the less they say of what may come.
  constexpr double kDoubt = 200;
  const double margin =
      high == low ? kDoubt * size : (high - low) / 10 + kDoubt * size / static_cast<double>(count);
  constexpr double kReach = 10;
  return {std::lerp(low, tails.lowest[inner / 2], kReach) - margin,
          std::lerp(high, tails.highest[inner / 2], kReach) + margin};
}

// Returns the stored tails. A model that was imported, or stored in format 1, knows only the range
// of its labels.
Tails TailsIn(const Statistics& statistics) {
  const auto& lowest = statistics.lowest_labels();
  const auto& highest = statistics.highest_labels();
  if (!lowest.empty() && lowest.size() == highest.size())
    return {{lowest.begin(), lowest.end()}, {highest.begin(), highest.end()}};
  const v1::LabelSummary& seen = statistics.labels();
  const size_t size = std::min<size_t>(seen.count(), kTailLabels);
  return {std::vector(size, seen.min()), std::vector(size, seen.max())};
}

}  // namespace

size_t ClampOutliers(std::span<float> labels) {
  const Fences fences =
      FencesOf(Tails::Of(labels, std::max(kTailLabels, labels.size() / 500)), labels.size());
  float lowest = std::numeric_limits<float>::max();
  float highest = std::numeric_limits<float>::lowest();
  size_t outliers = 0;
  for (const float label : labels) {
    if (fences.Hold(label)) {
      lowest = std::min(lowest, label);
      highest = std::max(highest, label);
    } else {
      ++outliers;
    }
  }
  for (float& label : labels) label = std::clamp(label, lowest, highest);
  return outliers;
}

size_t ClampNewOutliers(std::span<float> labels, Statistics& statistics) {
  Tails tails = TailsIn(statistics);
  size_t count = statistics.labels().count();
  size_t outliers = count == 0 ? ClampOutliers(labels) : 0;  // The first has none before it.
  float lowest = count == 0 ? labels.front() : statistics.labels().min();
  float highest = count == 0 ? labels.front() : statistics.labels().max();
  for (float& label : labels) {
    const Fences fences = FencesOf(tails, count++);
    tails.Add(static_cast<float>(std::clamp<double>(label, fences.low, fences.high)));
    if (label >= lowest && label <= highest) continue;
    if (fences.Hold(label)) {
      (label < lowest ? lowest : highest) = label;
    } else {
      label = label < lowest ? lowest : highest;
      ++outliers;
    }
  }
  tails.Store(statistics);
  return outliers;
}

void RecordTails(std::span<const float> labels, Statistics& statistics) {
  Tails::Of(labels, kTailLabels).Store(statistics);
}

}  // namespace factord::engine
