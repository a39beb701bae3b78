#include <cmath>
#include <random>

#include "engine/data/labels.h"
#include "engine/kinds/mf/fused.h"
#include "tests/support/models.h"

namespace factord::engine {
namespace {

using kvstore::Pull;
using kvstore::ReadView;
using testing::ElementsAre;

constexpr const char* kAcrossDevices =
    R"("placement": {"groups": {"dense": {"devices": ["cpu:1"]}}})";

// The losses of 20 random batches, and then the scores of known and unknown pairs.
Values Course(TestModel model) {
  std::mt19937 random(1);
  Values course;
  for (int step = 0; step < 20; ++step) {
    std::vector<int64_t> users(1 + step);
    std::vector<int64_t> items(users.size());
    for (int64_t& id : users) id = static_cast<int64_t>(random() % 5);
    for (int64_t& id : items) id = static_cast<int64_t>(random() % 9);
    course.push_back(Must(model.Train(Pairs(users, items), RandomValues(users.size(), step))));
  }
  for (const Inputs& inputs : {Pairs({0, 1, 77, 77}, {3, 88, 4, 88}), Pairs({2}, {0, 1, 88}),
                               Pairs({77}, {0, 88}), Pairs({3, 77}, {5})}) {
    const Scores scores = Must(model.TryToScore(inputs));
    course.insert(course.end(), scores.values.begin(), scores.values.end());
    course.insert(course.end(), scores.known.begin(), scores.known.end());
  }
  return course;
}

TEST(FusedMfTest, EqualsTheExecutorWithEveryOptimizer) {
  for (const std::string algorithm :
       {R"("sgd": {}, "weight_decay": 0.1)", R"("sgd": {"momentum": 0.9}, "clip_gradient": 0.1)",
        R"("adam": {"epsilon": 1e-4})", R"("adagrad": {})", R"("row_adagrad": {})",
        R"("ftrl": {}, "schedule": {"poly": {"max_steps": 30}})"}) {
    const std::string spec =
        R"({"kind": "KIND_MF", "task": "TASK_RATE", "factors": 13, "optimizer": {"learning_rate": 0.1, )" +
        algorithm + "}";
    TestModel fused(spec + "}");
    TestModel placed(spec + ", " + kAcrossDevices + "}");
    ASSERT_TRUE(CanFuseMf(*fused.learner, ReadView(fused.contents)));
    ASSERT_FALSE(CanFuseMf(*placed.learner, ReadView(placed.contents)));
    EXPECT_THAT(Course(std::move(fused)), Near(Course(std::move(placed)), 2e-5)) << algorithm;
  }
}

TEST(TrainTest, PlacementChangesNoBitOfNeuralMf) {
  const std::string spec = R"({"kind": "KIND_NEURAL_MF", "task": "TASK_RATE", "factors": 13, )";
  EXPECT_EQ(
      Course(TestModel(spec + R"("placement": {"groups": {"dense": {"devices": ["cpu"]}}}})")),
      Course(TestModel(spec + kAcrossDevices + "}")));
}

class OneFactorTest : public testing::Test {
 protected:
  OneFactorTest() {
    kvstore::Assign(model.contents, "user_weight", Ids({1}), {2});
    kvstore::Assign(model.contents, "item_weight", Ids({10, 11}), {1, -1});
  }

  TestModel model{
      R"({"kind": "KIND_MF", "task": "TASK_RATE", "factors": 1, "optimizer": {"learning_rate": 0.1, "sgd": {}}})"};
};

TEST_F(OneFactorTest, AStepFollowsTheMeanGradientOfTheBatch) {
  // The mean becomes 3, so the scores are 5 and 1, and the errors 1 and -1.
  EXPECT_NEAR(Must(model.Train(Pairs({1, 1}, {10, 11}), {4, 2})), 1, 1e-6);
  EXPECT_THAT(Pull(model.contents, "mean", Ids({0})), Near({3}));
  EXPECT_THAT(Pull(model.contents, "user_weight", Ids({1})), Near({2 - 0.1 * (1 + 1) / 2}));
  EXPECT_THAT(Pull(model.contents, "item_weight", Ids({10, 11})), Near({0.9, -0.9}));
  EXPECT_THAT(Pull(model.contents, "item_bias", Ids({10, 11})), Near({-0.05, 0.05}));
}

TEST_F(OneFactorTest, AnUnknownIdIsAnsweredFromWhatIsKnown) {
  kvstore::Assign(model.contents, "mean", Ids({0}), {3});
  kvstore::Assign(model.contents, "user_bias", Ids({1}), {0.5});
  kvstore::Assign(model.contents, "item_bias", Ids({10}), {0.25});
  const Scores scores = Must(model.TryToScore(Pairs({1, 1, 1, 2, 2}, {10, 11, 12, 10, 12})));
  EXPECT_THAT(scores.values, ElementsAre(5.75, 1.5, 3.5, 3.25, 3));
  EXPECT_THAT(scores.known, ElementsAre(true, true, false, false, false));
}

TEST_F(OneFactorTest, TheMeanAndTheHistoryFollowEveryBatch) {
  Must(model.Train(Pairs({1, 1}, {10, 11}), {4, 2}));
  Must(model.Train(Pairs({1}, {10}), {6}));
  EXPECT_THAT(Pull(model.contents, "mean", Ids({0})), Near({4}));
  EXPECT_THAT(Listed(model.contents.links()), ElementsAre("1>10=6", "1>11=2"));
  const v1::LabelSummary labels = Must(ReadLabelSummary(ReadView(model.contents)));
  EXPECT_THAT(std::tuple(labels.count(), labels.mean(), labels.min(), labels.max()),
              testing::FieldsAre(3, testing::DoubleEq(4), 2, 6));
}

TEST_F(OneFactorTest, AMeanThatIsGivenAnOptimizerIsLearnedInstead) {
  kvstore::SetTable(model.contents, "mean", R"({"width": 1, "optimizer": {"learning_rate": 0.5}})");
  Must(model.Train(Pairs({1}, {10}), {4}));  // The score is 2.
  EXPECT_THAT(Pull(model.contents, "mean", Ids({0})), Near({1}));
}

TEST_F(OneFactorTest, ABadBatchIsNamedAndChangesNothing) {
  const auto refusal = [&](const Inputs& inputs, const Values& labels) {
    return model.Train(inputs, labels).status();
  };
  constexpr Code kBad = Code::kInvalidArgument;
  EXPECT_THAT(refusal(Pairs({1, 1}, {10, 11}), {1, NAN}), Fails(kBad, "labels[1] is nan"));
  EXPECT_THAT(refusal(Pairs({1}, {10, 11}), {1, 2}), Fails(kBad, "2 entries and users has 1"));
  EXPECT_THAT(refusal(Pairs({}, {}), {}), Fails(kBad, "the batch is empty"));
  EXPECT_THAT(refusal(Inputs(), {1}), Fails(kBad, "items is missing"));
  EXPECT_THAT(refusal(Pairs({1}, {10}), {3e38}), Fails(kBad, "labels[0] is 3e+38"));
  kvstore::Assign(model.contents, "item_weight", Ids({12}), {1e19});
  EXPECT_THAT(refusal(Pairs({1}, {12}), {1}), Fails(kBad, "the batch's loss is 4e+38"));
  EXPECT_THAT(model.Score(Pairs({1}, {10, 11})), ElementsAre(2, -2));
  EXPECT_EQ(model.contents.links().size(), 0);
}

TEST_F(OneFactorTest, ScoreChecksItsInputsAndItsResult) {
  EXPECT_THAT(model.Score(Pairs({1}, {})), ElementsAre());
  EXPECT_THAT(model.TryToScore(Pairs({1, 2}, {1, 2, 3})).status(),
              Fails(Code::kInvalidArgument, "items has 3 entries and users has 2"));
  EXPECT_THAT(model.TryToScore(Pairs({1}, std::vector<int64_t>(kMaxExamples + 1))).status(),
              Fails(Code::kResourceExhausted, "takes 1048576"));
  kvstore::Assign(model.contents, "item_weight", Ids({11}), {3e38});
  EXPECT_THAT(model.TryToScore(Pairs({1}, {10, 11})).status(),
              Fails(Code::kFailedPrecondition, "example 1 overflows"));
}

TEST_F(OneFactorTest, AFrozenTableGainsNoRowsAndTheOthersLearn) {
  model.learner = Must(TryToBind(
      R"({"kind": "KIND_MF", "task": "TASK_RATE", "factors": 1, "step": "STEP_PER_BATCH",
          "frozen": {"tables": ["item_weight", "mean"]}})"));
  // The scores are 2, and 0 for the new item.
  EXPECT_EQ(Must(model.Train(Pairs({1, 1}, {10, 12}), {3, 1})), 1);
  EXPECT_THAT(Pull(model.contents, "user_weight", Ids({1})), Near({2.05}));
  EXPECT_THAT(Pull(model.contents, "item_weight", Ids({10})), ElementsAre(1));
  EXPECT_THAT(Pull(model.contents, "mean", Ids({0})), ElementsAre(0));
  EXPECT_EQ(Must(model.contents.FindTable("item_weight"))->info().rows(), 2);
}

// Its output is its input, of width 2.
TestModel Identity(const std::string& loss) {
  return TestModel(
      R"({"graph": {"output": "x", "nodes": [{"name": "x", "input": {"width": 2}}]}, "loss": ")" +
      loss + R"("})");
}

TEST(LossTest, EachHasItsScoresItsValueAndItsGradient) {
  const float ln3 = std::log(3.0F);
  const float ln2 = std::log(2.0F);
  struct Case {
    const char* loss;
    Values labels, scores, gradient;
    float value;
  };
  for (const Case& test : {
           Case{"LOSS_SQUARED",
                {1, ln3, 0, 0},
                {0, ln3, 200, -200},
                {-0.25, 0, 50, -50},
                80001 / 4.0F},
           Case{"LOSS_LOGISTIC",
                {-1, 1, 0, 0},
                {0.5, 0.75, 1, 0},
                {0.125, -0.0625, 0.25, 0},
                (3 * ln2 - ln3 + 200) / 4},
           Case{"LOSS_SOFTMAX",
                {0, 1},
                {0.25, 0.75, 1, 0},
                {-0.375, 0.375, 0.5, -0.5},
                (2 * ln2 + 400) / 2},
       }) {
    SCOPED_TRACE(test.loss);
    const TestModel model = Identity(test.loss);
    Inputs inputs;
    Must(inputs.Add("x", inputs.Keep({0, ln3, 200, -200})));
    EXPECT_THAT(model.Score(inputs), Near(test.scores));
    Must(inputs.Add(kLabels, test.labels));
    Learned learned = Must(model.learner->DryRun(ReadView(model.contents), inputs, {"x"}));
    EXPECT_NEAR(learned.loss, test.value, 1e-4);
    EXPECT_THAT(Copy(learned.input_gradients["x"]), Near(test.gradient));
  }
}

TEST(LossTest, ALabelOutsideItsRangeIsRefused) {
  Inputs inputs;
  Must(inputs.Add("x", inputs.Keep({0, 0})));
  EXPECT_THAT(Identity("LOSS_LOGISTIC").Train(inputs, {1, 2}).status(),
              Fails(Code::kInvalidArgument, "a label is 2"));
  for (const float label : {-1.0F, 0.5F, 2.0F}) {
    EXPECT_THAT(Identity("LOSS_SOFTMAX").Train(inputs, {label}).status(),
                Fails(Code::kInvalidArgument, "whole numbers from 0 to 1"));
  }
}

TEST(FmTest, AScoreIsTheConstantTheWeightsAndEachPair) {
  TestModel model(R"({"kind": "KIND_FM", "factors": 2})");
  kvstore::Assign(model.contents, "w0", Ids({0}), {100});
  kvstore::Assign(model.contents, "w", Ids({1, 2, 3}), {10, 20, 30});
  kvstore::Assign(model.contents, "v", Ids({1, 2, 3}), {1, 0, 1, 1, 0, 2});
  Inputs inputs;
  Must(inputs.Add("features", Must(Bags::Make(Ids({1, 2, 3, 3}), std::vector<uint32_t>{3, 1},
                                              Values{2, 1, 0.5, 1}))));
  EXPECT_THAT(model.Score(inputs), Near({100 + 20 + 20 + 15 + 2 + 0 + 1, 130}));
}

TEST(FmTest, OneBagCannotAskForAHugeBatch) {
  const TestModel model(
      R"({"graph": {"output": "sum", "nodes": [{"name": "x", "input": {"width": 1}},
      {"name": "bag", "sparse_dot": {"bags": "f", "table": "t", "width": 1}}, {"name": "sum", "inputs": ["x", "bag"], "add": {}}]}})");
  Inputs inputs;
  Must(inputs.Add("x", inputs.Keep(Values(10'000))));
  Must(inputs.Add("f", Must(Bags::Make(Inputs::Ids(10'000), std::vector<uint32_t>{10'000}, {}))));
  EXPECT_THAT(model.TryToScore(inputs).status(),
              Fails(Code::kResourceExhausted, "hold 100000000 ids, and this model takes 22369621"));
}

TEST(TrainTest, HistoryCanBeTurnedOff) {
  TestModel model(R"({"kind": "KIND_MF", "keep_history": false})");
  Must(model.Train(Pairs({1}, {10}), {4}));
  EXPECT_EQ(model.contents.links().size(), 0);
}

TEST(TrainTest, AGraphOfOnesOwnLearnsALineFromNamedInputs) {
  TestModel model(R"({"optimizer": {"learning_rate": 0.5, "sgd": {}}, "graph": {"output": "fc",
      "nodes": [{"name": "x", "input": {"width": 1}},
                {"name": "fc", "inputs": ["x"], "dense": {"units": 1}}]}})");
  const Values x = {-1, 0, 1};
  Inputs inputs;
  Must(inputs.Add("x", x));
  for (int step = 0; step < 60; ++step) Must(model.Train(inputs, {1, 3, 5}));
  EXPECT_THAT(Pull(model.contents, "fc_weight", Ids({0})), Near({2}, 1e-4));
  EXPECT_THAT(Pull(model.contents, "fc_bias", Ids({0})), Near({3}, 1e-4));
}

}  // namespace
}  // namespace factord::engine
