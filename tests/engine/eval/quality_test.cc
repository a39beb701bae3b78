#include "engine/eval/quality.h"

#include <cmath>

#include "tests/support/fits.h"

namespace factord::engine {
namespace {

using QualityTest = PairModelTest;

TEST_F(QualityTest, RatingsAreScoredBeforeTheyAreLearned) {
  for (const char* spec : {R"({"task": "TASK_RATE"})", R"({"solver": "SOLVER_GRADIENT"})",
                           R"({"kind": "KIND_NEURAL_MF"})"}) {
    FitTask task = Task(spec, {Event(1, 1, 5), Event(1, 2, 1), Event(2, 1, 3)});
    task.replace = true;
    Must(Run(std::move(task)));
    EXPECT_FALSE(Described().has_quality());
    const float first = ScoresOf(1, {1}).values[0];
    Must(Train({Event(1, 1, 3)}));
    const float second = ScoresOf(1, {9}).values[0];
    Must(Train({Event(1, 9, 10)}));
    const v1::Quality quality = Described().quality();
    EXPECT_EQ(quality.measure(), v1::MEASURE_RMSE);
    EXPECT_EQ(quality.events(), 2);
    EXPECT_NEAR(quality.value(), std::hypot(first - 3, second - 10) / std::sqrt(2), 1e-3) << spec;
    EXPECT_NEAR(quality.baseline(), 7 / std::sqrt(2), 1e-3);  // The mean was 3 for both.
  }
}

TEST_F(QualityTest, TheHitRateIsHighForEventsThatTheModelForesees) {
  Events events;
  for (int64_t user = 0; user < 400; ++user) {
    for (int64_t n = 0; n < 4; ++n)
      events.push_back(Event(user, (user / 20 + n) % 5 * 20 + user % 20));
  }
  Must(Run(Task(R"({"factors": 24})", events)));
  for (int64_t user = 0; user < 100; ++user)
    Must(Train({Event(user, (user / 20 + 4) % 5 * 20 + user % 20)}));
  const v1::Quality foreseen = Described().quality();
  EXPECT_EQ(foreseen.measure(), v1::MEASURE_HIT_RATE);
  EXPECT_GT(foreseen.value(), 0.9);
  EXPECT_LT(foreseen.baseline(), 0.2);

  Must(Run(Task("{}", {})));
  for (int64_t user = 100; user < 200; ++user) Must(Train({Event(user, (user + 7) % 100)}));
  EXPECT_NEAR(Described().quality().value(), 0.5, 0.1);
}

TEST_F(QualityTest, WhatAUserHasSeenDoesNotCrowdOutItsLastItem) {
  Must(Run(Task("{}", {Event(1, 1), Event(1, 2), Event(2, 1), Event(2, 2), Event(2, 3)})));
  Must(Train({Event(1, 3)}));
  EXPECT_EQ(Described().quality().value(), 1);
  EXPECT_EQ(Described().quality().baseline(), 1);
}

TEST(QualityOfOtherGraphsTest, TheirLossStandsBesideThatOfTheMeanLabel) {
  TestModel model(R"({"kind": "KIND_FM", "loss": "LOSS_LOGISTIC", "step": "STEP_PER_BATCH"})");
  const double loss = Must(model.Train(RandomInputs(model.learner->graph(), 3, 1), {1, 1, 0}));
  const v1::Quality quality = DescribeQuality(
      model.learner->spec(), Must(ReadStatistics(kvstore::ReadView(model.contents))).quality());
  EXPECT_EQ(quality.measure(), v1::MEASURE_LOG_LOSS);
  EXPECT_NEAR(quality.value(), loss, 1e-9);
  // The baseline gives the labels the chances 1/2, 2/3 and 1/4.
  EXPECT_NEAR(quality.baseline(), std::log(12) / 3, 1e-9);
}

TEST(QualityOfOtherGraphsTest, ABucketsExamplesAreCountedByItsOwnOutput) {
  const std::string nodes = R"("nodes": [
      {"name": "x", "input": {"width": 1}},
      {"name": "one", "inputs": ["x"], "bias": {"table": "b"}})";
  const TestModel model(R"({"graph": {"output": "one", )" + nodes +
                        R"(]}, "buckets": {"wide": {"output": "two", )" + nodes +
                        R"(, {"name": "two", "inputs": ["one", "one"], "concat": {}}]}}})");
  Inputs inputs;
  inputs.set_bucket("wide");
  inputs.Set("x", inputs.Keep({1, 2, 3}));
  inputs.Set(kLabels, inputs.Keep({1, 1, 2, 2, 3, 3}));

  const Learned learned = Must(model.learner->Train(kvstore::ReadView(model.contents), inputs));
  Statistics statistics;
  ASSERT_TRUE(statistics.ParseFromString(learned.batch.statistics.value_or("")));
  EXPECT_EQ(learned.examples, 3);
  EXPECT_EQ(statistics.quality().events(), 3);
}

}  // namespace
}  // namespace factord::engine
