#include "tabular/tags.h"

#include "tests/support/testing.h"

namespace factord::tabular {
namespace {

using testing::ElementsAre;

// In a column that has `other` too.
Fields TagsOf(std::string_view field, std::string_view other = "",
              std::string_view header = "tags") {
  return Must(ParseTags(field, TagSeparatorOf(header, std::vector{field, other})));
}

TEST(TagsTest, EveryWayToWriteAListGivesItsTags) {
  for (const char* field :
       {"new in|café", "new in, café", "new in;café;", "['new in', 'café']", "['new in' 'café']",
        R"(["new in","caf\u00e9"])", "('new in', 'café')", "{'new in', 'café'}",
        R"({"new in",café})", "[new in, café, None]", "[['new in'], ['café']]",
        R"(c("new in", "café"))", "[u'new in', u'café']", "(u'new in', u'café')",
        "[np.str_('new in'), np.str_('café')]", "WrappedArray(new in, café)",
        "List(List(new in), List(café))", "array(['new in', 'café'], dtype='<U6')"}) {
    EXPECT_THAT(TagsOf(field), ElementsAre("new in", "café")) << field;
  }
  EXPECT_THAT(TagsOf("List(a, Kids (3+))"), ElementsAre("a", "Kids (3+)"));
  EXPECT_THAT(TagsOf("[1 2]"), ElementsAre("1", "2"));
  EXPECT_THAT(TagsOf(R"(["a, b", 'it\'s'])"), ElementsAre("a, b", "it's"));
  for (const char* none : {"", "[]", "()", "set()", "nan", "(no genres listed)"})
    EXPECT_THAT(TagsOf(none), ElementsAre()) << none;
}

TEST(TagsTest, AColumnHasOneSeparator) {
  EXPECT_THAT(TagsOf("Food, Drink", "a|b"), ElementsAre("Food, Drink"));
  EXPECT_THAT(TagsOf("a,b", "['x|y']"), ElementsAre("a", "b"));
  EXPECT_THAT(TagsOf("a b"), ElementsAre("a b"));
  EXPECT_THAT(TagsOf("a b", "", "CLASS:TOKEN_SEQ"), ElementsAre("a", "b"));
}

TEST(TagsTest, TheSeparatorIsTheOneThatMostValuesHave) {
  const std::vector<std::string_view> values = {"R&amp;B", "S|M", "adult, summer", "a, b"};
  EXPECT_EQ(TagSeparatorOf("tags", values), ",");
  EXPECT_EQ(TagSeparatorOf("tags", std::span(values).first(3)), "|");
}

TEST(TagsTest, RecordsAreNoTags) {
  EXPECT_THAT(ParseTags("[{'id': 1, 'name': 'a'}]", "|").status(),
              Fails(Code::kInvalidArgument, "records"));
}

}  // namespace
}  // namespace factord::tabular
