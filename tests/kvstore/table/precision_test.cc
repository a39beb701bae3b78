#include <cmath>
#include <numeric>

#include "tests/support/contents.h"

namespace factord::kvstore {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;

std::string NarrowSpec(int width, const std::string& rest = "") {
  return fmt::format(R"({{"precision": "PRECISION_BFLOAT16", "width": {}{}}})", width, rest);
}

std::vector<Id> FirstIds(size_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Ids(numbers);
}

double MeanOfAll(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

TEST(PrecisionTest, AValueBecomesOneOfItsNeighboursAndIsTheirMean) {
  Contents contents;
  SetTable(contents, "w", NarrowSpec(1));
  const std::vector<Id> ids = FirstIds(20000);
  for (const float sign : {1.0F, -1.0F}) {
    Assign(contents, "w", ids, Values(ids.size(), sign * (1 + 0x1p-9F)));
    const Values kept = Pull(contents, "w", ids);
    EXPECT_THAT(kept, Each(AnyOf(sign, sign * (1 + 0x1p-7F))));
    EXPECT_NEAR(MeanOfAll(kept), sign * (1 + 0x1p-9), 1e-4);
  }
}

// Rounding to the nearest would leave every weight at 1.
TEST(PrecisionTest, StepsTooSmallToShowAddUpInEveryWeight) {
  Contents contents;
  SetTable(contents, "w", NarrowSpec(33, R"(, "optimizer": {"learning_rate": 1, "sgd": {}})"));
  Assign(contents, "w", Ids({7}), Values(33, 1));
  for (int step = 0; step < 4000; ++step) Must(Push(contents, "w", Ids({7}), Values(33, -2e-4)));
  EXPECT_THAT(Pull(contents, "w", Ids({7})), Near(Values(33, 1.8), 0.3));
}

TEST(PrecisionTest, SoDoVaryingStepsThatAreAssigned) {
  Contents contents;
  SetTable(contents, "w", NarrowSpec(33));
  Values row(33, 1);
  for (int step = 0; step < 4000; ++step) {
    const Values noise = RandomValues(row.size(), step);
    for (size_t i = 0; i < row.size(); ++i) row[i] += 2e-4F * (1 + noise[i]);
    Assign(contents, "w", Ids({7}), row);
    row = Pull(contents, "w", Ids({7}));
  }
  EXPECT_THAT(row, Near(Values(33, 1.8), 0.3));
}

// Recovery rounds the log's rows again, so these must stay as they are.
TEST(PrecisionTest, TheRoundingIsFixed) {
  Contents contents;
  SetTable(contents, "w", NarrowSpec(4));
  Must(contents.Apply({.rows = {{"w", Ids({5, -6}), Floats(8, 128.5), /*steps=*/3}}}));
  EXPECT_THAT(Pull(contents, "w", Ids({5, -6})),
              ElementsAre(129, 128, 129, 129, 129, 128, 129, 128));
}

TEST(PrecisionTest, ACopyIsExactWithItsStateAndAnOddWidth) {
  Contents contents;
  SetTable(contents, "w", NarrowSpec(5, R"(, "optimizer": {"adam": {}})"));
  const std::vector<Id> ids = FirstIds(100);
  for (int step = 0; step < 3; ++step) Must(Push(contents, "w", ids, RandomValues(500, step)));
  Contents copy;
  copy.CopyTable(contents, "w");
  EXPECT_EQ(Listed(*Must(copy.FindTable("w"))), Listed(*Must(contents.FindTable("w"))));
}

TEST(PrecisionTest, WeightsAndStateTakeHalfTheMemoryAndThatIsForeseen) {
  Contents contents;
  SetTable(contents, "narrow", NarrowSpec(64, R"(, "optimizer": {"adam": {}})"));
  SetTable(contents, "wide", R"({"width": 64, "optimizer": {"adam": {}}})");
  const std::vector<Id> ids = FirstIds(1000);
  const Values values(64000, 1);
  std::map<std::string, size_t> foreseen;
  for (const std::string table : {"narrow", "wide"}) {
    const TableRows rows{table, ids, values};
    const WriteBatch batch = Must(PrepareAssign(ReadView(contents), {&rows, 1}));
    foreseen[table] = contents.GrowthOf(batch);
    Must(contents.Apply(batch));
  }
  const size_t half = size_t{1000} * 3 * 64 * 2;
  EXPECT_EQ(foreseen["wide"] - foreseen["narrow"], half);
  EXPECT_EQ(contents.tables().at("wide")->bytes() - contents.tables().at("narrow")->bytes(), half);
}

TEST(PrecisionTest, AnUnknownOneIsRefused) {
  v1::TableSpec spec = TableSpec(R"({"width": 1})");
  spec.set_precision(static_cast<v1::Precision>(3));
  EXPECT_THAT(ResolveTableSpec(spec).status(), Fails(Code::kInvalidArgument, "precision is 3"));
}

}  // namespace
}  // namespace factord::kvstore
