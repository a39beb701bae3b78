#include "tests/support/contents.h"

#include <cmath>
#include <numeric>

namespace factord::kvstore {
namespace {

using testing::ElementsAre;

TEST(TableTest, AnAbsentRowReadsAsItsInitialValueAndIsNotCreated) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 2, "initializer": {"constant": 3}})");
  Assign(contents, "w", Ids({7}), {1, -2});
  Values values(6);
  EXPECT_THAT(Must(ReadView(contents).ReadWeights("w", Ids({8, 7, 8}), values)), ElementsAre(0, 2));
  EXPECT_THAT(values, ElementsAre(3, 3, 1, -2, 3, 3));
  EXPECT_EQ(Must(contents.FindTable("w"))->info().rows(), 1);
}

TEST(TableTest, IdsThatAFloatWouldMergeKeepTheirOwnRows) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1})");
  const auto ids = Ids({1 << 24, (1 << 24) + 1, int64_t{1} << 53, (int64_t{1} << 53) + 1});
  Assign(contents, "w", ids, {1, 2, 3, 4});
  EXPECT_THAT(Pull(contents, "w", ids), ElementsAre(1, 2, 3, 4));
}

TEST(TableTest, OfARepeatedIdTheLastAssignedRowCounts) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1})");
  Assign(contents, "w", Ids({7, 7}), {1, 2});
  EXPECT_THAT(Pull(contents, "w", Ids({7})), ElementsAre(2));
}

TEST(TableTest, TheWidestRowsSpanChunks) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 65536, "optimizer": {"adam": {}}})");
  std::vector<int64_t> numbers(40);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Values values = RandomValues(40 * 65536, 1);
  Assign(contents, "w", Ids(numbers), values);
  EXPECT_TRUE(Pull(contents, "w", Ids(numbers)) == values);
}

Values InitialRow(const std::string& table, const std::string& initializer, Id id) {
  Contents contents;
  SetTable(contents, table, R"({"width": 20000, "initializer": )" + initializer + "}");
  return Pull(contents, table, {id});
}

TEST(InitializerTest, ARowDependsOnTheSeedTheTableAndTheIdAlone) {
  const std::string seed_1 = R"({"uniform": 1, "seed": 1})";
  const Values row = InitialRow("w", seed_1, Id("a"));
  EXPECT_TRUE(row == InitialRow("w", seed_1, Id("a")));
  EXPECT_FALSE(row == InitialRow("w", seed_1, Id("b")));
  EXPECT_FALSE(row == InitialRow("v", seed_1, Id("a")));
  EXPECT_FALSE(row == InitialRow("w", R"({"uniform": 1, "seed": 2})", Id("a")));
}

TEST(InitializerTest, ValuesHaveTheStatedSpread) {
  const auto deviation = [](const Values& row) {
    EXPECT_NEAR(std::reduce(row.begin(), row.end()) / 20000, 0, 0.05);
    return std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / 20000);
  };
  EXPECT_NEAR(deviation(InitialRow("w", R"({"normal": 2})", Id(1))), 2, 0.04);
  EXPECT_NEAR(deviation(InitialRow("w", R"({"uniform": 2})", Id(1))), 2 / std::sqrt(3), 0.02);
}

TEST(ContentsTest, ABatchWithOneBadValueChangesNothing) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1})");
  WriteBatch batch{.settings = "new", .links = {{Id(1), Id(2), 3}}};
  batch.rows.push_back({"w", Ids({1}), {1}});
  batch.rows.push_back({"w", {Id("bad")}, {INFINITY}});
  EXPECT_THAT(contents.Apply(batch), Fails(Code::kInvalidArgument, R"(inf into row "bad")"));
  EXPECT_EQ(contents.settings(), "");
  EXPECT_EQ(contents.links().size(), 0);
  EXPECT_THAT(Pull(contents, "w", Ids({1})), ElementsAre(0));
}

TEST(ContentsTest, RefusesRowsThatFitNoTable) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 2})");
  EXPECT_THAT(contents.Apply({.rows = {{"v", Ids({1}), {1, 2}}}}),
              Fails(Code::kNotFound, R"(no table "v"; the model has "w")"));
  EXPECT_THAT(contents.Apply({.rows = {{"w", Ids({1}), {1}}}}),
              Fails(Code::kInvalidArgument, "1 floats for 1 records of 2"));
}

TEST(ContentsTest, OnlyAnEmptyTableCanChangeItsKindOfState) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1, "optimizer": {"sgd": {}}})");
  SetTable(contents, "w", R"({"width": 1, "optimizer": {"adagrad": {}}})");
  Must(Push(contents, "w", Ids({1}), {1}));
  // The state is as wide, but means something else.
  const auto momentum = TableSpec(R"({"width": 1, "optimizer": {"sgd": {"momentum": 0.5}}})");
  EXPECT_THAT(contents.Apply({.tables = {{"w", momentum}}}),
              Fails(Code::kFailedPrecondition, "has rows"));
}

TEST(LinksTest, APairSeenAgainTakesItsNewValue) {
  PairTable links;
  links.Write(std::vector<Link>{{Id("a"), Id(1), 1}, {Id("b"), Id(2), 2}, {Id("a"), Id(1), 3}});
  links.Write(std::vector<Link>{{Id("b"), Id(2), 4}, {Id("a"), Id(2), 5}});
  EXPECT_THAT(Listed(links), ElementsAre("a>1=3", "a>2=5", "b>2=4"));
  EXPECT_EQ(links.size(), 3);
}

TEST(LinksTest, AnIdLeavesWithItsLastLink) {
  PairTable links;
  links.Write(std::vector<Link>{{Id("a"), Id(1), 1}, {Id("b"), Id(1), 2}, {Id("a"), Id(2), 3}});
  links.Write(std::vector<Link>{
      {Id("a"), Id(1), 0, true}, {Id("a"), Id(2), 0, true}, {Id("c"), Id(9), 0, true}});
  EXPECT_THAT(Listed(links), ElementsAre("b>1=2"));
  EXPECT_EQ(links.CountTo(Id(1)), 1);
  EXPECT_EQ(links.sources().Find(Id("a")), kNoSlot);
  EXPECT_EQ(links.targets().Find(Id(2)), kNoSlot);
}

TEST(LinksTest, CompactionMovesSourcesWithTheirLinks) {
  PairTable links;
  links.Write(
      std::vector<Link>{{Id("a"), Id("x"), 1}, {Id("b"), Id("y"), 2}, {Id("a"), Id("z"), 3}});
  links.Write(std::vector<Link>{{Id("a"), Id("x"), 0, true}, {Id("a"), Id("z"), 0, true}});
  links.Compact();
  EXPECT_TRUE(links.IsCompact());
  EXPECT_THAT(Listed(links), ElementsAre("b>y=2"));
  EXPECT_EQ(links.sources().size(), 1);
  EXPECT_EQ(links.targets().size(), 2);  // "y" keeps its slot, above the one that "x" has left.
}

TEST(ContentsTest, CompactionMovesRowsWithTheirTimesAndBlobsWithTheirValues) {
  Contents contents;
  SetTable(contents, "w", R"({"width": 1, "expire_seconds": 5})");
  Must(contents.Apply({.rows = {{"w", Ids({1, 2}), {10, 20}, 0, {}, {100, 200}}},
                       .blobs = {{Id(1), "one"}, {Id(2), "two"}}}));
  Must(contents.Apply({.blobs = {{Id(1), ""}}, .deletions = {{"w", Ids({1})}}}));
  contents.Compact();
  EXPECT_TRUE(contents.IsCompact());
  EXPECT_THAT(Pull(contents, "w", Ids({1, 2})), ElementsAre(0, 20));
  EXPECT_EQ(contents.tables().at("w")->TimeAt(0), 200);
  EXPECT_EQ(contents.blobs().ValueAt(0), "two");
}

TEST(LinksTest, AddMissingOverwritesNothing) {
  PairTable old;
  old.Write(std::vector<Link>{{Id(1), Id(1), 1}, {Id(2), Id(1), 2}});
  PairTable links;
  links.Write(std::vector<Link>{{Id(1), Id(1), 5}});
  links.AddMissing(old);
  EXPECT_THAT(Listed(links), ElementsAre("1>1=5", "2>1=2"));
  EXPECT_EQ(links.size(), 2);
}

}  // namespace
}  // namespace factord::kvstore
