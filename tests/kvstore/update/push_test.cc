#include <cmath>

#include "tests/support/contents.h"

namespace factord::kvstore {
namespace {

TEST(PushTest, RepeatsAndEntriesAreSummedIntoOneStep) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1, "optimizer": {"learning_rate": 1, "clip_gradient": 6}})");
  const auto first = Ids({1, 2, 1});
  const auto second = Ids({3, 1});
  const Values values = {1, 2, 3, 4, 5};
  const std::vector<TableRows> gradients = {{"w", first, std::span(values).first(3)},
                                            {"w", second, std::span(values).last(2)}};
  Must(contents.Apply(Must(PreparePlainPush(ReadView(contents), gradients))));
  EXPECT_THAT(Pull(contents, "w", Ids({1, 2, 3})), Near({-6, -2, -4}));  // 1 + 3 + 5 is clipped.
  EXPECT_EQ(Must(contents.FindTable("w"))->info().steps(), 1);
}

TEST(PushTest, ALargePushStepsEachOfItsRows) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 5000, "optimizer": {"learning_rate": 1}})");
  const auto ids = Ids({1, 2, 3, 4, 5, 6, 7});
  Values values = RandomValues(ids.size() * 5000, 1);
  Assign(contents, "w", Ids({7, 4}), Values(2 * 5000, 0));
  Must(Push(contents, "w", ids, values));
  for (float& value : values) value = -value;
  EXPECT_TRUE(Pull(contents, "w", ids) == values);
}

TEST(PushTest, ATableWithNoOptimizerStoresTheSum) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1})");
  Assign(contents, "w", Ids({1, 2}), {100, 100});
  Must(Push(contents, "w", Ids({1, 1}), {1, 2}));
  EXPECT_THAT(Pull(contents, "w", Ids({1, 2})), Near({3, 100}));
}

TEST(PushTest, StateMovesOnlyInTheRowsNamed) {
  Contents contents;
  SetTable(contents, "w",
           R"({"width": 1, "optimizer": {"learning_rate": 1, "sgd": {"momentum": 0.5}}})");
  for (const int64_t id : {1, 2, 1}) Must(Push(contents, "w", Ids({id}), {1}));
  // Row 1 moves by 1 and then by 1.5: its momentum did not decay in between.
  EXPECT_THAT(Pull(contents, "w", Ids({1, 2})), Near({-2.5, -1}));
}

TEST(PushTest, AssignClearsTheState) {
  Contents contents;
  SetTable(contents, "w",
           R"({"width": 1, "optimizer": {"learning_rate": 1, "sgd": {"momentum": 0.5}}})");
  Must(Push(contents, "w", Ids({1}), {8}));
  Assign(contents, "w", Ids({1}), {0});
  Must(Push(contents, "w", Ids({1}), {1}));
  EXPECT_THAT(Pull(contents, "w", Ids({1})), Near({-1}));
}

TEST(PushTest, ANewRowStartsFromItsInitialValue) {
  Contents contents;
  SetTable(contents, "w",
           R"({"width": 1, "initializer": {"normal": 1}, "optimizer": {"learning_rate": 1}})");
  const float initial = Pull(contents, "w", Ids({1}))[0];
  Must(Push(contents, "w", Ids({1}), {1}));
  EXPECT_THAT(Pull(contents, "w", Ids({1})), Near({initial - 1}));
}

TEST(PushTest, AScheduleFollowsTheTableThatHasTakenTheMostSteps) {
  Contents contents;
  const std::string halving = R"({"width": 1, "optimizer": {"learning_rate": 1,
                                  "schedule": {"factor": {"steps": 1, "factor": 0.5}}}})";
  SetTable(contents, "a", halving);
  SetTable(contents, "b", halving);
  for (int step = 0; step < 3; ++step) Must(Push(contents, "a", Ids({1}), {1}));
  Must(Push(contents, "b", Ids({1}), {1}));
  EXPECT_THAT(Pull(contents, "a", Ids({1})), Near({-1.75}));
  EXPECT_THAT(Pull(contents, "b", Ids({1})), Near({-0.25}));
}

TEST(PushTest, AnEntryWithNoRowsIsNoStep) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1, "optimizer": {}})");
  Must(Push(contents, "w", {}, {}));
  EXPECT_EQ(Must(contents.FindTable("w"))->info().steps(), 0);
}

TEST(PushTest, ABadGradientOrAnOverflowingStepChangesNothing) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 2, "optimizer": {"learning_rate": 1e20}})");
  EXPECT_THAT(Push(contents, "w", Ids({1}), {1}), Fails(Code::kInvalidArgument, "need 2 values"));
  EXPECT_THAT(Push(contents, "w", Ids({1, 2}), {0, 0, 0, NAN}),
              Fails(Code::kInvalidArgument, R"(id "2" of table "w" holds nan)"));
  EXPECT_THAT(Push(contents, "w", Ids({1, 2}), {0, 0, 0, 1e30}),
              Fails(Code::kInvalidArgument, R"(-inf into row "2")"));
  EXPECT_EQ(Must(contents.FindTable("w"))->info().rows(), 0);
  EXPECT_EQ(Must(contents.FindTable("w"))->info().steps(), 0);
}

}  // namespace
}  // namespace factord::kvstore
