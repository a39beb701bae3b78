#include "engine/data/outliers.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <vector>

#include "engine/data/labels.h"

namespace factord::engine {
namespace {

template <typename Distribution>
std::vector<float> DrawLabels(Distribution distribution, size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<float> labels(count);
  for (float& label : labels) label = static_cast<float>(distribution(random));
  return labels;
}

size_t LiveOutliers(std::vector<float> labels) {
  Statistics statistics;
  return ClampNewOutliers(labels, statistics);
}

TEST(OutliersTest, ManyWildLabelsInAFitBecomeTheEndsOfTheScale) {
  std::vector<float> labels = DrawLabels(std::uniform_int_distribution(1, 5), 50'000, 1);
  std::fill_n(labels.begin(), 40, 1.7e9F);
  labels[40] = 10;
  labels[41] = -99;
  EXPECT_EQ(ClampOutliers(labels), 42);
  EXPECT_THAT(std::span(labels).subspan(39, 3), testing::ElementsAre(5, 5, 1));
}

TEST(OutliersTest, OrdinaryLabelsOfAnyShapeStayAsTheyAre) {
  for (uint64_t seed = 0; seed < 5; ++seed) {
    for (const size_t count : {1, 7, 300, 30'000}) {
      for (std::vector<float> labels : {
               DrawLabels(std::uniform_int_distribution(0, 10), count, seed),
               DrawLabels(std::normal_distribution(1000.0, 0.1), count, seed),
               DrawLabels(std::bernoulli_distribution(0.0002), count, seed),
           }) {
        EXPECT_EQ(LiveOutliers(labels) + ClampOutliers(labels), 0) << count;
      }
      // A long tail loses its very tip at most.
      std::vector<float> prices = DrawLabels(std::lognormal_distribution(0.0, 1.5), count, seed);
      EXPECT_LE(LiveOutliers(prices), 2 + count / 2000) << count;
      EXPECT_LE(ClampOutliers(prices), 1 + count / 5000) << count;
    }
  }
}

TEST(OutliersTest, AWildLabelIsFoundAtTheStartAndAmongZeros) {
  std::vector<float> stars = DrawLabels(std::uniform_int_distribution(1, 5), 20, 1);
  stars[0] = 1e6;
  EXPECT_EQ(LiveOutliers(stars), 1);

  std::vector<float> zeros(100);
  zeros[99] = 1e6;
  EXPECT_EQ(LiveOutliers(zeros), 1);
  zeros[98] = 2e6;  // Two such are rare sales.
  EXPECT_EQ(ClampOutliers(zeros), 0);
}

TEST(OutliersTest, AModelThatKnowsOnlyTheRangeOfItsLabelsClampsToThat) {
  Statistics statistics;
  *statistics.mutable_labels() =
      SummaryOf(DrawLabels(std::uniform_int_distribution(1, 5), 9000, 1));
  std::vector<float> labels = {10, 5.25, 1e6, -3};
  EXPECT_EQ(ClampNewOutliers(labels, statistics), 3);
  EXPECT_THAT(labels, testing::ElementsAre(5, 5.25, 5.25, 1));
}

}  // namespace
}  // namespace factord::engine
