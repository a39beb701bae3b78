#include "tabular/numbers.h"

#include "tests/support/testing.h"

namespace factord::tabular {
namespace {

using enum DecimalMark;

TEST(NumbersTest, ANumberThatShowsItsMarkNeedsNoHint) {
  for (const auto& [text, value] :
       std::vector<std::pair<const char*, float>>{{"4.5", 4.5},
                                                  {"-4,5", -4.5},
                                                  {"0,125", 0.125},
                                                  {"1,234.5", 1234.5},
                                                  {"1.234,5", 1234.5},
                                                  {"1\u00a0234,5", 1234.5},
                                                  {"1,234,567", 1234567},
                                                  {"1,5e1", 15},
                                                  {"TRUE", 1}}) {
    for (const DecimalMark mark : {kLikelyPoint, kUnknown, kPoint, kComma}) {
      EXPECT_EQ(Must(ParseFinite("x", text, mark)), value) << text;
    }
  }
}

TEST(NumbersTest, ThreeDigitsAfterAMarkDependOnTheHint) {
  EXPECT_EQ(Must(ParseFinite("x", "1,250", kComma)), 1.25);
  EXPECT_EQ(Must(ParseFinite("x", "1,250", kPoint)), 1250);
  EXPECT_EQ(Must(ParseFinite("x", "1.250", kComma)), 1250);
  EXPECT_EQ(Must(ParseFinite("x", "1.250", kLikelyPoint)), 1.25);
  for (const auto& [text, mark] : {std::pair("1,250", kLikelyPoint), std::pair("1,250", kUnknown),
                                   std::pair("1.250", kUnknown)}) {
    EXPECT_THAT(ParseFinite("x", text, mark).status(),
                Fails(Code::kInvalidArgument, "--decimal-comma"));
  }
}

TEST(NumbersTest, AColumnShowsItsMarkOrLeavesItInDoubt) {
  using Values = std::vector<std::string_view>;
  EXPECT_EQ(MarkOf(Values{"1.250", "3", "0.5"}), kPoint);
  EXPECT_EQ(MarkOf(Values{"1.250", "1.250.000"}), kComma);
  EXPECT_EQ(MarkOf(Values{"1.250", "4.000"}), kLikelyPoint);
  EXPECT_EQ(MarkOf(Values{"1.250", "4.000"}, /*semicolons=*/true), kUnknown);
  EXPECT_EQ(MarkOf(Values{"1.250", "17"}), kUnknown);
}

TEST(NumbersTest, MarksInOtherPlacesMakeNoNumber) {
  for (const char* text : {"4 5", "1,2,3", "1.2.3", "12,34.5", ",", "1,234 567"}) {
    EXPECT_THAT(ParseFinite("x", text, kUnknown).status(),
                Fails(Code::kInvalidArgument, "no finite number"))
        << text;
  }
}

}  // namespace
}  // namespace factord::tabular
