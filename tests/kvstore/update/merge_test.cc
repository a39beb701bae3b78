#include "kvstore/update/merge.h"

#include <algorithm>

#include "kvstore/update/merger.h"
#include "tests/support/contents.h"

namespace factord::kvstore {
namespace {

using testing::ElementsAre;

struct Gradient {
  std::vector<Id> ids;
  Values values;
};

enum class Place { kEntries, kReplicas, kWorkers };

// With a table that has no optimizer, and so stores what its merger gives.
class MergeTest : public testing::TestWithParam<Place> {
 protected:
  static void SetUpTestSuite() {
    Must(LoadMerger(GUARDED_MEAN_PATH));
    Must(LoadMerger(PROBE_PATH));
  }

  absl::StatusOr<Gradients> Merge(const std::vector<Gradient>& gradients) {
    const ReadView view(contents);
    std::vector<TableRows> entries;
    std::vector<Sender> senders;
    for (const Gradient& gradient : gradients) {
      entries.push_back({"w", gradient.ids, gradient.values});
      senders.push_back(
          {static_cast<uint32_t>(senders.size()), Must(SumEntries(view, {Entry(entries.back())}))});
    }
    if (GetParam() == Place::kEntries) return MergeEntries(view, EntriesOf(entries), rejections);
    std::ranges::reverse(senders);
    return MergeSenders(view,
                        GetParam() == Place::kWorkers ? Senders::kWorkers : Senders::kReplicas,
                        senders, rejections);
  }

  // The rows 1 and 2 afterwards.
  Values Merged(const std::string& merger, const std::vector<Gradient>& gradients, int width = 1) {
    contents = {};
    SetTable(contents, "w", fmt::format(R"({{"width": {}, "merger": {}}})", width, merger));
    Must(contents.Apply({.round = 9}));
    Must(contents.Apply(Must(PrepareSteps(ReadView(contents), Must(Merge(gradients))))));
    return Pull(contents, "w", Ids({1, 2}));
  }

  const std::vector<Id> both = Ids({1, 2});
  Contents contents;
  Rejections rejections;
};

INSTANTIATE_TEST_SUITE_P(Places, MergeTest,
                         testing::Values(Place::kEntries, Place::kReplicas, Place::kWorkers));

TEST_P(MergeTest, DenseGradients) {
  const std::vector<Gradient> four = {
      {both, {3, 4}}, {both, {0, -1}}, {both, {1, 0}}, {both, {600, -800}}};
  EXPECT_THAT(Merged("{}", four), Near({604, -797}));
  EXPECT_THAT(Merged(R"({"name": "mean"})", four), Near({151, -199.25}));
  EXPECT_THAT(Merged(R"({"name": "clip_norm", "max_norm": 5})", four), Near({7, -1}));
  EXPECT_THAT(Merged(R"({"name": "median"})", four), Near({2, -0.5}));
  EXPECT_THAT(Merged(R"({"name": "median"})", {four.begin(), four.end() - 1}), Near({1, 0}));
  EXPECT_THAT(Merged(R"({"name": "guarded_mean", "config": "10"})", four), Near({4 / 3.0F, 1}));

  std::vector<Gradient> five = four;
  five.push_back({both, {8, 10}});
  EXPECT_THAT(Merged(R"({"name": "trimmed_mean"})", five), Near({4, 1}));
  EXPECT_THAT(Merged(R"({"name": "trimmed_mean", "trim": 0.4})", five), Near({3, 0}));
  EXPECT_THAT(Merged(R"({"name": "trimmed_mean", "trim": 0.1})", five), Near({122.4, -157.4}));
}

TEST_P(MergeTest, ARowThatASenderDoesNotNameIsZeros) {
  const std::vector<Gradient> sparse = {
      {Ids({2, 1, 2}), {-1, 3, -3}}, {Ids({1}), {6}}, {}, {Ids({2}), {-2}}, {Ids({1}), {9}}};
  const std::vector<Gradient> dense = {
      {both, {3, -4}}, {both, {6, 0}}, {both, {0, 0}}, {both, {0, -2}}, {both, {9, 0}}};
  for (const auto& [merger, expected] : std::map<std::string, Values>{
           {"{}", {18, -6}},
           {R"({"name": "mean"})", {3.6, -1.2}},
           {R"({"name": "clip_norm"})", {2.6, -1.8}},
           {R"({"name": "median"})", {3, 0}},
           {R"({"name": "trimmed_mean"})", {3, -2 / 3.0F}},
           {R"({"name": "guarded_mean", "config": "7"})", {2.25, -1.5}}}) {
    EXPECT_THAT(Merged(merger, sparse), Near(expected)) << merger;
    EXPECT_THAT(Merged(merger, dense), Near(expected)) << merger;
  }
}

TEST_P(MergeTest, ALoneGradientIsClippedToo) {
  EXPECT_THAT(Merged(R"({"name": "clip_norm"})", {{both, {3, 4}}}), Near({0.6, 0.8}));
}

TEST_P(MergeTest, ASumFollowsTheSendersAndNotTheirArrival) {
  // In float32, (1e8 + -1e8) + 1 is 1, and (1 + -1e8) + 1e8 is 0.
  const std::vector<Id> one = Ids({1});
  EXPECT_THAT(Merged("{}", {{one, {1e8}}, {one, {-1e8}}, {one, {1}}}), ElementsAre(1, 0));
}

TEST_P(MergeTest, AMergerSeesWhoSentWhatAndCanRejectIt) {
  const Values row(7);
  const Values told =
      Merged(R"({"name": "probe", "config": "1"})",
             {{Ids({1}), row}, {Ids({3}), row}, {Ids({2}), row}, {{Id("a")}, row}}, 7);
  const auto place = static_cast<float>(GetParam());
  // The place, the count, the sender, those merged so far, the round, a recent time and the id.
  EXPECT_THAT(told, ElementsAre(place, 4, 0, 0, 9, 1, 1, place, 4, 2, 1, 9, 1, 2));
  EXPECT_EQ(Pull(contents, "w", {Id("a")}).back(), 'a');
  EXPECT_EQ(Must(contents.FindTable("w"))->info().rows(), 3);  // Not the rejected one's.
  ASSERT_EQ(rejections.size(), 1);
  EXPECT_EQ(proto::ToJson(rejections[0]), R"({"table":"w","sender":1,"reason":"not\\x0ayou"})"
                                          "\n");
}

TEST_P(MergeTest, AnOverflowOrAMissingMergerIsAnError) {
  SetTable(contents, "w", R"({"width": 1})");
  EXPECT_THAT(Merge({{both, {3e38, 0}}, {both, {3e38, 0}}}).status(),
              Fails(Code::kInvalidArgument, "holds inf"));
  SetTable(contents, "w", R"({"width": 1, "merger": {"name": "elsewhere"}})");
  EXPECT_THAT(Merge({{both, {1, 1}}}).status(), Fails(Code::kFailedPrecondition, "--merger loads"));
}

TEST(MergerTest, SettingsThatMakeNoSenseAreRefused) {
  for (const auto& [json, complaint] : std::map<std::string, std::string>{
           {R"({"name": "a b"})", "merger.name"},
           {R"({"max_norm": 1})", "takes no max_norm"},
           {R"({"name": "median", "trim": 0.1})", "takes no trim"},
           {R"({"name": "mean", "config": ""})", "takes no config"},
           {R"({"name": "clip_norm", "max_norm": 0})", "max_norm is 0"},
           {R"({"name": "trimmed_mean", "trim": 0.5})", "trim is 0.5"},
           {R"({"name": "trimmed_mean", "trim": "NaN"})", "trim is nan"},
           {R"({"name": "mine", "config": "a\u0000"})", "no NUL"}}) {
    EXPECT_THAT(ResolveMerger(FromJson<v1::Merger>(json)).status(),
                Fails(Code::kInvalidArgument, complaint));
  }
}

}  // namespace
}  // namespace factord::kvstore
