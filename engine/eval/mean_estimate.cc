#include "engine/eval/mean_estimate.h"

#include <algorithm>
#include <cmath>

namespace factord::engine {

void MeanEstimate::Add(uint64_t unit_hash, double sum, double count) {
  for (Sum* to : {&total_, &buckets_[unit_hash % kBuckets]}) {
    to->sum += sum;
    to->count += count;
  }
}

Influences MeanEstimate::Spread(double slope) const {
  const auto used = static_cast<double>(
      std::ranges::count_if(buckets_, [](const Sum& bucket) { return bucket.count > 0; }));
  const double scale = slope * std::sqrt(used / std::max(used - 1, 1.0)) / total_.count;
  Influences influences;
  for (const Sum& bucket : buckets_)
    influences.push_back(scale * (bucket.sum - mean() * bucket.count));
  return influences;
}

double MarginOf(const Influences& influences, const Influences& other) {
  double variance = 0;
  for (size_t i = 0; i < influences.size(); ++i) {
    const double difference = influences[i] - (other.empty() ? 0 : other[i]);
    variance += difference * difference;
  }
  return 1.96 * std::sqrt(variance);
}

}  // namespace factord::engine
