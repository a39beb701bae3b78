// The confidence intervals of measures.

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "engine/eval/mean_estimate.h"

namespace factord::engine {
namespace {

// Each user repeats one value five times, so an interval by rows would be far too narrow.
TEST(MeanEstimateTest, NineteenOfTwentyIntervalsHoldTheTrueMean) {
  constexpr int kSamples = 400;
  std::mt19937_64 random(1);
  int held = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    MeanEstimate estimate;
    for (int user = 0; user < 200; ++user) {
      const uint64_t hash = random();
      const auto value = static_cast<double>(random() % 2);
      for (int row = 0; row < 5; ++row) estimate.Add(hash, value);
    }
    held += std::abs(estimate.mean() - 0.5) <= MarginOf(estimate.Spread()) ? 1 : 0;
  }
  EXPECT_NEAR(held, 0.95 * kSamples, 0.03 * kSamples);
}

}  // namespace
}  // namespace factord::engine
