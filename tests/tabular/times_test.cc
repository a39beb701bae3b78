#include "tabular/times.h"

#include <cmath>

#include "tests/support/testing.h"

namespace factord::tabular {
namespace {

using Texts = std::vector<std::string_view>;

constexpr double kEvening = 1706731560;  // 2024-01-31 20:06 UTC.

double ParseAlone(std::string_view text) { return Must(TimeFormat(Texts{text}).Parse(text)); }

TEST(TimesTest, EverySpellingOfAMomentIsThatMoment) {
  for (const char* text : {"2024-01-31T20:06:00Z",
                           "2024-01-31 20:06",
                           "2024-01-31t21:06:00.000+01:00",
                           "2024-01-31 15:06:00 -0500",
                           "2024-01-31 20:06:00+00",
                           "2024-01-31 20:06:00 UTC",
                           "2024/1/31 20:06",
                           "31/01/2024 20:06",
                           "1/31/24 8:06 PM",
                           "31.01.2024 20:06:00",
                           "31-Jan-24 20:06",
                           "January 31st, 2024 at 8:06pm",
                           "Wed, 31 Jan 2024 20:06:00 GMT",
                           "Wed Jan 31 20:06:00 +0000 2024",
                           "20240131200600",
                           "1706731560",
                           "1706731560000",
                           "1706731560000000",
                           "1706731560000000000",
                           "1.70673156E+09",
                           "45322.8375",
                           "45322,8375"}) {
    EXPECT_NEAR(ParseAlone(text), kEvening, 1e-3) << text;
  }
  EXPECT_EQ(ParseAlone("20240131"), ParseAlone("2024-01-31 12:00 AM"));
  EXPECT_EQ(ParseAlone("1970-01-01 00:00:01.25"), 1.25);
  EXPECT_EQ(ParseAlone("NULL"), -INFINITY);
}

TEST(TimesTest, DayAndMonthAreNotGuessed) {
  EXPECT_THAT(TimeFormat().Parse("01/02/2024").status(),
              Fails(Code::kInvalidArgument, "--day-first"));
  EXPECT_EQ(ParseAlone("02/02/2024"), ParseAlone("2024-02-02"));
  EXPECT_EQ(ParseAlone("01.02.2024"), ParseAlone("2024-02-01"));
  EXPECT_EQ(Must(TimeFormat(Texts{"13/01/2024"}).Parse("01/02/2024")), ParseAlone("2024-02-01"));
  EXPECT_EQ(Must(TimeFormat(Texts{"01/13/2024"}).Parse("01/02/2024")), ParseAlone("2024-01-02"));
  EXPECT_FALSE(TimeFormat({}, DateOrder::kDayFirst).Parse("01/13/2024").ok());
}

TEST(TimesTest, WhatIsNoTimeIsRefused) {
  for (const char* text : {"soon", "2024-02-30", "2024-01", "2024-01-31 25:00", "1-2-3", "May",
                           "2024-01-31 20:06 CET", "20:06", "2024-01-31 20:06+99"}) {
    EXPECT_THAT(TimeFormat().Parse(text).status(), Fails(Code::kInvalidArgument, "is no time"))
        << text;
  }
}

}  // namespace
}  // namespace factord::tabular
