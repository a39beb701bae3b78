#include "engine/model/activity.h"

#include <gmock/gmock.h>

namespace factord::engine {
namespace {

using testing::FieldsAre;

TEST(ActivityTest, AFullCurveJoinsItsPointsInPairsAndLosesNoExample) {
  Activity activity;
  for (size_t call = 0; call < Activity::kMaxLossPoints; ++call) {
    activity.CountTraining(/*examples=*/2, /*mean_loss=*/static_cast<double>(call));
  }
  EXPECT_THAT(activity.curve().back(), FieldsAre(2, 510));

  for (int call = 0; call < 3; ++call) activity.CountTraining(1, 7);
  const std::vector<Activity::Losses> curve = activity.curve();
  ASSERT_EQ(curve.size(), 130);
  EXPECT_THAT(curve[1], FieldsAre(4, 2 * 2 + 2 * 3));
  EXPECT_THAT(curve[128], FieldsAre(2, 14));
  EXPECT_THAT(curve[129], FieldsAre(1, 7));
  EXPECT_EQ(activity.totals().learned.examples, 515);
}

}  // namespace
}  // namespace factord::engine
