#include "kvstore/base/id.h"

#include "kvstore/base/distinct_ids.h"
#include "kvstore/base/name.h"
#include "tests/support/testing.h"

namespace factord::kvstore {
namespace {

using testing::ElementsAre;

TEST(IdTest, CanonicalDecimalTextIsThatInteger) {
  EXPECT_EQ(Id("42"), Id(42));
  EXPECT_EQ(Id("-7"), Id(-7));
  EXPECT_EQ(Id("0"), Id(0));
  EXPECT_EQ(Id("-9223372036854775808"), Id(INT64_MIN));
}

TEST(IdTest, OtherTextStaysAsItIs) {
  for (const char* text : {"042", "-0", "-07", "+1", " 1", "1.0", "-", "9223372036854775808"}) {
    EXPECT_TRUE(Id(text).is_text()) << text;
    EXPECT_EQ(Id(text).ToString(), text);
  }
  EXPECT_NE(Id("abc"), Id(3));  // Its length.
}

TEST(IdTest, TextIsOneTo256BytesOfUtf8) {
  EXPECT_TRUE(CheckIdText(std::string(256, 'x')).ok());
  EXPECT_THAT(CheckIdText(std::string(257, 'x')), Fails(Code::kInvalidArgument, "257 bytes"));
  EXPECT_THAT(CheckIdText(""), Fails(Code::kInvalidArgument, "empty"));
  EXPECT_THAT(CheckIdText("\xff"), Fails(Code::kInvalidArgument, "not UTF-8"));
}

TEST(DistinctIdsTest, KeepsFirstAppearancesAndPointsRepeatsAtThem) {
  const std::string other_a = "a";
  const auto distinct = Distinct(std::vector{Id(7), Id("a"), Id(7), Id(1), Id(other_a), Id(1)});
  EXPECT_THAT(distinct.ids, ElementsAre(Id(7), Id("a"), Id(1)));
  EXPECT_THAT(distinct.positions, ElementsAre(0, 1, 0, 2, 1, 2));
  EXPECT_TRUE(Distinct({}).ids.empty());
}

TEST(DistinctIdsTest, CollisionsInItsTableMergeNoIds) {
  std::vector<Id> ids(10000);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = Id(static_cast<int64_t>(i % 6000));
  const DistinctIds distinct = Distinct(ids);
  ASSERT_EQ(distinct.ids.size(), 6000);
  for (size_t i = 0; i < ids.size(); ++i) ASSERT_EQ(distinct.ids[distinct.positions[i]], ids[i]);
}

TEST(NameTest, ANameCannotLeadOutOfADirectory) {
  EXPECT_TRUE(CheckName("model", "Films-2.b_1").ok());
  EXPECT_TRUE(CheckName("model", std::string(64, 'a')).ok());
  for (const std::string& name : {std::string(65, 'a'), {}, {".."}, {"a/b"}, {"-a"}, {"é"}}) {
    EXPECT_THAT(CheckName("model", name), Fails(Code::kInvalidArgument, "model is")) << name;
  }
}

}  // namespace
}  // namespace factord::kvstore
