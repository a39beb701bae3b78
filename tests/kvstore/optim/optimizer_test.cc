#include "kvstore/optim/optimizer.h"

#include "kvstore/optim/schedule.h"
#include "tests/support/contents.h"

namespace factord::kvstore {
namespace {

TEST(OptimizerTest, EachTakesTheTwoStepsThatItsFormulaGives) {
  struct Case {
    std::string settings;
    Values first;
    Values second;
  };
  const std::vector<Case> cases = {
      {R"("weight_decay": 0.01, "sgd": {})", {0.899, -1.978}, {0.798101, -1.956022}},
      {R"("weight_decay": 0.01, "sgd": {"momentum": 0.9})", {0.899, -1.978}, {0.707201, -1.936222}},
      {R"("weight_decay": 0.01, "adam": {})", {0.9, -1.9}, {0.8, -1.800012}},
      {R"("adagrad": {})", {0.9, -1.9}, {0.829289, -1.829289}},
      {R"("row_adagrad": {})", {0.861326, -1.972265}, {0.763269, -1.952654}},
      {R"("weight_decay": 0.01, "ftrl": {})", {0.449275, -0.31557}, {0.407871, -0.299992}},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(test.settings);
    Contents contents;
    SetTable(contents, "w",
             R"({"width": 2, "optimizer": {"learning_rate": 0.1, "rescale_grad": 0.5,
                 "clip_gradient": 1, )" +
                 test.settings + "}}");
    Assign(contents, "w", Ids({7}), {1, -2});
    for (const Values& expected : {test.first, test.second}) {
      Must(Push(contents, "w", Ids({7}), {4, -0.4}));
      EXPECT_THAT(Pull(contents, "w", Ids({7})), Near(expected, 3e-6));
    }
  }
}

TEST(OptimizerTest, TheMultipliersScaleTheRateAndTheDecay) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1, "lr_mult": 2, "wd_mult": 3,
                              "optimizer": {"learning_rate": 0.1, "weight_decay": 0.5}})");
  Assign(contents, "w", Ids({1}), {2});
  Must(Push(contents, "w", Ids({1}), {1}));
  EXPECT_THAT(Pull(contents, "w", Ids({1})), Near({2 - 0.2 * (1 + 1.5 * 2)}));
}

TEST(OptimizerTest, ARateOfZeroLeavesEveryAlgorithmsWeightsAlone) {
  for (const std::string algorithm : {"sgd", "adam", "adagrad", "row_adagrad", "ftrl"}) {
    Contents contents;
    SetTable(contents, "w",
             R"({"width": 1, "lr_mult": 0, "optimizer": {")" + algorithm + "\": {}}}");
    Assign(contents, "w", Ids({1}), {2});
    Must(Push(contents, "w", Ids({1}), {1}));
    EXPECT_THAT(Pull(contents, "w", Ids({1})), Near({2})) << algorithm;
  }
}

TEST(OptimizerTest, RefusesSettingsByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"learning_rate": -1})", "learning_rate is -1"},
      {R"({"learning_rate": "NaN"})", "learning_rate is nan"},
      {R"({"weight_decay": "Infinity"})", "weight_decay is inf"},
      {R"({"clip_gradient": -1})", "clip_gradient is -1"},
      {R"({"sgd": {"momentum": 1}})", "momentum is 1"},
      {R"({"adam": {"beta2": 0.999999999}})", "beta2 is"},
      {R"({"adagrad": {"epsilon": 0}})", "epsilon is 0"},
      {R"({"row_adagrad": {}, "weight_decay": 0.1})", "row_adagrad takes none"},
      {R"({"schedule": {"factor": {"factor": 0.5}}})", "schedule.factor: steps is 0"},
      {R"({"schedule": {"factor": {"steps": 1}}})", "factor is missing"},
      {R"({"schedule": {"multi_factor": {"milestones": [3, 3], "factor": 1}}})", "must rise"},
      {R"({"schedule": {"warmup": {"steps": 5}, "cosine": {"max_steps": 5}}})", "max_steps is 5"},
  };
  for (const auto& [json, message] : cases) {
    EXPECT_THAT(ResolveOptimizer(FromJson<v1::Optimizer>(json)).status(),
                Fails(Code::kInvalidArgument, message));
  }
}

TEST(OptimizerTest, APatchKeepsAbsentFieldsAndReplacesTheSchedule) {
  const auto patched = PatchOptimizer(
      FromJson<v1::Optimizer>(R"({"learning_rate": 2, "weight_decay": 3, "adam": {"beta1": 0.5},
                                  "schedule": {"multi_factor": {"milestones": [1]}}})"),
      FromJson<v1::Optimizer>(
          R"({"weight_decay": 0, "schedule": {"multi_factor": {"milestones": [9]}}})"));
  EXPECT_EQ(patched.learning_rate(), 2);
  EXPECT_EQ(patched.weight_decay(), 0);
  EXPECT_EQ(patched.adam().beta1(), 0.5);
  EXPECT_THAT(patched.schedule().multi_factor().milestones(), testing::ElementsAre(9));
}

// The rates of steps 1 to 6, from a base rate of 1.
Values Rates(const std::string& json) {
  const v1::Schedule schedule = Must(ResolveSchedule(FromJson<v1::Schedule>(json)));
  Values rates;
  for (int step = 1; step <= 6; ++step) rates.push_back(RateAt(schedule, 1, step));
  return rates;
}

TEST(ScheduleTest, EachKindFollowsItsFormula) {
  EXPECT_THAT(Rates("{}"), Near({1, 1, 1, 1, 1, 1}));
  EXPECT_THAT(Rates(R"({"factor": {"steps": 2, "factor": 0.5, "final_rate": 0.3}})"),
              Near({1, 1, 0.5, 0.5, 0.3, 0.3}));
  EXPECT_THAT(Rates(R"({"multi_factor": {"milestones": [1, 4], "factor": 0.1}})"),
              Near({1, 0.1, 0.1, 0.1, 0.01, 0.01}));
  EXPECT_THAT(Rates(R"({"poly": {"max_steps": 4}})"), Near({0.5625, 0.25, 0.0625, 0, 0, 0}));
  EXPECT_THAT(Rates(R"({"cosine": {"max_steps": 3, "final_rate": 0.2}})"),
              Near({0.8, 0.4, 0.2, 0.2, 0.2, 0.2}));
}

TEST(ScheduleTest, AWarmUpComesFirst) {
  EXPECT_THAT(Rates(R"({"warmup": {"steps": 4, "start_rate": 0.2},
                        "poly": {"max_steps": 6, "power": 1}})"),
              Near({0.4, 0.6, 0.8, 1, 0.5, 0}));
  EXPECT_THAT(Rates(R"({"warmup": {"steps": 3, "start_rate": 0.2, "constant": true}})"),
              Near({0.2, 0.2, 1, 1, 1, 1}));
}

}  // namespace
}  // namespace factord::kvstore
