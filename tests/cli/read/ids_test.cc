#include "cli/read/ids.h"

#include "cli/client/rows.h"
#include "tests/support/testing.h"

namespace factord::cli {
namespace {

using testing::ElementsAre;

TEST(ParseIdTest, AnIntegerThatWasWrittenAsAFloatIsThatInteger) {
  for (const auto& [text, value] : std::vector<std::pair<const char*, int64_t>>{
           {"42.0", 42},
           {"42,00", 42},
           {"-7.0", -7},
           {"0.0", 0},
           {"1e+05", 100'000},
           {"4.200000000000000000e+01", 42},
           {"9007199254740993.0", (int64_t{1} << 53) + 1}}) {
    EXPECT_EQ(Must(ParseId(text, false)), kvstore::Id(value)) << text;
  }
}

TEST(ParseIdTest, OtherTextStaysAsItIs) {
  for (const char* text :
       {"042", "042.0", "1.10", "1.000", "1.", "1.0.0", "1e5", "12e+3", "1.25e+1"}) {
    EXPECT_EQ(Must(ParseId(text, false)).ToString(), text);
  }
}

TEST(ParseIdTest, AnIdThatHasLostDigitsIsRefused) {
  for (const char* text :
       {"1.23457E+15", "9,78032E+12", "1E+11", "1e+16", "9.007199254740992e+15"}) {
    EXPECT_THAT(ParseId(text, false).status(), Fails(Code::kInvalidArgument, "--exact-ids"))
        << text;
  }
}

TEST(ParseIdTest, TheShortcutAgreesOrDeclines) {
  for (const char* text : {"0", "7", "999999999999999999"}) {
    EXPECT_EQ(kvstore::Id(ShortInteger(text)), Must(ParseId(text, false)));
  }
  for (const char* text : {"", "00", "07", "-7", "7a", "9999999999999999999"}) {
    EXPECT_EQ(ShortInteger(text), -1) << text;
  }
}

TEST(IdColumnTest, IdsTravelAsIntegersUntilOneIsText) {
  IdColumn column;
  v1::Ids ids;
  column.Add(kvstore::Id("-7"));
  FillIds(column, ids);
  EXPECT_THAT(ids.ints(), ElementsAre(-7));

  column.Add(kvstore::Id("007"));
  column.Add(kvstore::Id("8"));
  FillIds(column, ids);
  EXPECT_THAT(ids.ints(), ElementsAre());
  EXPECT_THAT(ids.strings(), ElementsAre("-7", "007", "8"));
}

}  // namespace
}  // namespace factord::cli
