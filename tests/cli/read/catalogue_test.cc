#include "cli/read/catalogue.h"

#include <absl/strings/str_join.h>

#include "status/errors.h"
#include "tests/support/testing.h"

namespace factord::cli {
namespace {

using testing::ElementsAre;

// Each item as its id, and then what it has of <title>, [tags] and yes or no.
absl::StatusOr<std::vector<std::string>> ReadItems(const std::string& text,
                                                   ReadOptions options = {}) {
  const ScratchDirectory scratch;
  options.paths = {scratch.path() / "items"};
  WriteFile(options.paths[0], text);
  ASSIGN_OR_RETURN(const Catalogue catalogue, ReadCatalogue(options));
  std::vector<std::string> rows;
  for (const ItemDetails& item : catalogue.items) {
    std::string& row = rows.emplace_back(item.id);
    if (item.title) row += " <" + *item.title + ">";
    if (item.tags) row += " [" + absl::StrJoin(*item.tags, "+") + "]";
    if (item.available) row += *item.available ? " yes" : " no";
  }
  return rows;
}

TEST(CatalogueTest, TheSameItemsComeOfEveryLayout) {
  for (const char* text : {
           "movieId,title,genres\n007,\"\"\"Up\"\", Née\",A|B\n9,Z,(no genres listed)\n",
           "id,name,tags\n007,\"\\\"Up\\\", Née\",\"A, B\"\nNULL,x,y\nTotal,,\n9,Z,\n",
           "item_id:token\ttitle:token_seq\tclass:token_seq\n007\t\"Up\", Née\tA B\n9\tZ\t\n",
           "007::\"Up\", Née::A|B\n9::Z::\n",
           "Stock list\nCategory;Artist;Name;ID\nA | B;x;\"\"\"Up\"\", Née\";007\n;y;Z;9.0\n",
           ("{\"sku\":\"007\",\"name\":\"\\\"Up\\\", Née\",\"tags\":[\"A\",\"B\"]}\n"
            "{\"sku\":9,\"name\":\"Z\",\"tags\":[]}\n"),
       }) {
    EXPECT_THAT(Must(ReadItems(text)), ElementsAre("007 <\"Up\", Née> [A+B]", "9 <Z> []")) << text;
  }
}

TEST(CatalogueTest, WhatAFileDoesNotSayIsAbsent) {
  EXPECT_THAT(Must(ReadItems("sku,title,in_stock\na,,No\nb,B,12\nc,C,\n")),
              ElementsAre("a no", "b <B> yes", "c <C>"));
}

TEST(CatalogueTest, TheRowsOfAnIdAreMerged) {
  EXPECT_THAT(
      Must(ReadItems("id,title,tags,stock\n1,,a,0\n2,Two,,0\n1.0,One,b|a,3\n1,Uno,,0\n2,,,\n")),
      ElementsAre("1 <One> [a+b] yes", "2 <Two> [] no"));
}

TEST(CatalogueTest, ACommaInATagStaysIfTheFileOrAFlagSaysSo) {
  EXPECT_THAT(Must(ReadItems(R"({"id":1,"tags":["a, b"]})")), ElementsAre("1 [a, b]"));
  EXPECT_THAT(Must(ReadItems("id;tags\n1;a, b\n", {.tag_separator = "|"})),
              ElementsAre("1 [a, b]"));
}

TEST(CatalogueTest, AJsonListSaysNothingOfOtherRowsAndHoldsNoRecords) {
  EXPECT_THAT(Must(ReadItems("{\"id\":1,\"tags\":[\"a\",\"b\"]}\n{\"id\":2,\"tags\":\"c, d\"}")),
              ElementsAre("1 [a+b]", "2 [c+d]"));
  EXPECT_THAT(ReadItems(R"({"id":1,"tags":[{"name":"adult"},"a"]})").status(),
              Fails(Code::kInvalidArgument, "records"));
}

TEST(CatalogueTest, ItSaysWhatPartsTheTags) {
  const ScratchDirectory scratch;
  WriteFile(scratch.path() / "items", "id,tags\n1,a;b\n");
  EXPECT_EQ(Must(ReadCatalogue({.paths = {scratch.path() / "items"}})).columns,
            R"(id from "id", tags from "tags" split at ";")");
}

TEST(CatalogueTest, AKeyCountsHoweverLateItFirstComes) {
  std::string text;
  for (int i = 0; i < 300; ++i) text += "{\"id\":1,\"tags\":\"a\"}\n";
  EXPECT_EQ(Must(ReadItems(text + R"({"id":2,"available":false})")).back(), "2 no");
}

TEST(CatalogueTest, ColumnsAreChosenByNameOrPosition) {
  const std::string text = "ref,label,genres,available\n1,One,a,true\n";
  EXPECT_THAT(Must(ReadItems(text, {.columns = {"ref", "2"}})), ElementsAre("1 <One> yes"));
  EXPECT_THAT(ReadItems(text).status(), Fails(Code::kInvalidArgument, "--columns ITEM"));
  EXPECT_THAT(Must(ReadItems("sku,left\na,0\n", {.columns = {"sku", "", "", "left"}})),
              ElementsAre("a no"));
}

TEST(CatalogueTest, ABadRowStopsItOrIsSkipped) {
  const std::string text = "id,available\n1,soon\n2,yes\n";
  EXPECT_THAT(ReadItems(text).status(),
              Fails(Code::kInvalidArgument, R"(line 2: the availability "soon")"));
  EXPECT_THAT(Must(ReadItems(text, {.skip_bad_rows = true})), ElementsAre("2 yes"));
}

}  // namespace
}  // namespace factord::cli
