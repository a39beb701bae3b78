#include "cli/read/row_reader.h"

#include "cli/read/line_reader.h"
#include "status/errors.h"
#include "tests/support/testing.h"

namespace factord::cli {
namespace {

using testing::ElementsAre;

// Each row as "user|item|label".
absl::StatusOr<std::vector<std::string>> Read(const std::string& text, ReadOptions options = {},
                                              bool ratings = false) {
  const ScratchDirectory scratch;
  options.paths = {scratch.path() / "f.csv"};
  WriteFile(options.paths[0], text);
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(options));
  if (ratings) reader.KeepLatestRatings();
  std::vector<std::string> rows;
  RETURN_IF_ERROR(reader.ForEachBatch(3, [&](const Batch& batch) {
    for (size_t i = 0; i < batch.size(); ++i) {
      rows.push_back(batch.users[i].ToString() + "|" + batch.items[i].ToString());
      if (!batch.labels.empty()) rows.back() += fmt::format("|{}", batch.labels[i]);
    }
    return absl::OkStatus();
  }));
  return rows;
}

// Each row as "time|type".
absl::StatusOr<std::vector<std::string>> ReadEvents(const std::string& rows,
                                                    ReadOptions options = {}) {
  const ScratchDirectory scratch;
  options.paths = {scratch.path() / "f"};
  WriteFile(options.paths[0], "user,item,time,event\n" + rows);
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(options));
  reader.UseEvents();
  std::vector<std::string> events;
  RETURN_IF_ERROR(reader.ForEachBatch(3, [&](const Batch& batch) {
    for (size_t i = 0; i < batch.size(); ++i)
      events.push_back(fmt::format("{:.0f}|{}", batch.times.at(i), batch.events.at(i)));
    return absl::OkStatus();
  }));
  return events;
}

// Each row as "label feature:weight ...".
absl::StatusOr<std::vector<std::string>> ReadFeatures(const std::string& text,
                                                      ReadOptions options = {}) {
  const ScratchDirectory scratch;
  options.paths = {scratch.path() / "f"};
  WriteFile(options.paths[0], text);
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(options));
  RETURN_IF_ERROR(reader.UseFeatures());
  ASSIGN_OR_RETURN(const Batch batch, reader.Next(100));
  RETURN_IF_ERROR(reader.Next(100).status());
  std::vector<std::string> rows;
  size_t next = 0;
  for (const uint32_t size : batch.features.sizes) {
    rows.push_back(fmt::format("{}", batch.labels[rows.size()]));
    for (const size_t end = next + size; next < end; ++next) {
      rows.back() +=
          fmt::format(" {}:{}", batch.features.ids[next].ToString(), batch.features.weights[next]);
    }
  }
  return rows;
}

TEST(LayoutTest, AFirstRowOfOneFieldAboveHalfEmptyOnesIsABadRow) {
  EXPECT_THAT(Read("a word that is too long to be kept in place\nann,\nbob,\n", {.separator = ","})
                  .status(),
              Fails(Code::kInvalidArgument, "line 1"));
}

TEST(FeaturesTest, ALibsvmFileHasCommentsQueryIdsAndEmptyRows) {
  EXPECT_THAT(Must(ReadFeatures("# by a tool\n\n+1 qid:3 7:0.5\ta:b:2 # note\r\n-1\n#\n0 7:1e1")),
              ElementsAre("1 7:0.5 a:b:2", "-1", "0 7:10"));
  for (const auto& [line, cause] :
       {std::pair("1 5", R"("5" has no colon)"), std::pair("1 5:nan", R"(the weight "nan")"),
        std::pair("x 5:1", R"(the label "x")"), std::pair("1 :1", R"(the feature "")")}) {
    EXPECT_THAT(ReadFeatures(std::string("#\n1 1:1\n") + line).status(),
                Fails(Code::kInvalidArgument, std::string("line 3: ") + cause));
  }
}

TEST(FeaturesTest, WhatOnlyResemblesLibsvmIsATable) {
  EXPECT_THAT(Must(Read("1 isbn:5 4\n")), ElementsAre("1|isbn:5|4"));
  EXPECT_THAT(Must(Read("#user,item,rating\n1,2,3\n")), ElementsAre("1|2|3"));
}

TEST(FeaturesTest, ATablesOtherColumnsAreCategoriesUnlessTheyAreCalledQuantities) {
  const std::string table = "movie,user,rating,time,Genre,price\na|b,1,4,99,x|y,2.5\nc,2,3,98,,\n";
  EXPECT_THAT(Must(ReadFeatures(table)),
              ElementsAre("4 item=a|b:1 user=1:1 genre=x:0.5 genre=y:0.5 price=2.5:1",
                          "3 item=c:1 user=2:1"));
  EXPECT_EQ(Must(ReadFeatures(table, {.categories = {"4"}, .quantities = {"Price"}}))[0],
            "4 item=a|b:1 user=1:1 time=99:1 price:2.5");
  EXPECT_THAT(Must(ReadFeatures("1,2,3,999\n")), ElementsAre("3 user=1:1 item=2:1"));
  EXPECT_THAT(ReadFeatures(table, {.quantities = {"genre"}}).status(),
              Fails(Code::kInvalidArgument, R"(line 2: in column "genre", "x|y" is no)"));
  EXPECT_THAT(ReadFeatures(table, {.categories = {"rating"}}).status(),
              Fails(Code::kInvalidArgument, "the label"));
}

TEST(RowReaderTest, TheSameRowsComeOfEveryLayout) {
  for (const char* text : {
           "ann,007,4.5\nbo,9,1\n",
           "ann\t007\t4.5\nbo\t9\t1",
           "ann::007::4.5::1365029107\nbo::9::1::1365029108\n",
           "ann;007;4.5\rbo;9;1\r",
           "  ann   007 4.5 \nbo 9 +1e0\n",
           "\xef\xbb\xbfuserId,movieId,rating,time\r\nann,007,4.5,1\r\n\r\n,,,\r\nbo,9,1,2\r\n",
           "who,what,how much\nann, 007, 4.5\nbo, 9, 1\n",
           ",Rating,Item ID,customer_id\n0,4.5,007,ann\n1,1,9,bo\n",
           "date,film,user,stars\nmay,007,ann,4.5\njune,9,bo,1\n",
           "\"user\",item,rating,\"a;b\"\n\"ann\",007,\"4.5\",\"x,\ny\"\nbo,9,1,5\" tall\n",
           "Who,,What,\nuser,item,rating,time\nann,007,4.5,1\nbo,9,1,2\n",
           "Our ratings, 2024\nRows: 2\n\nwho,what,n\nann,007,4.5\nbo,9,1\n",
           "```csv\nann,007,4.5\nbo,9,1\n```\n",
           "Ratings\nann,007,4.5\nbo,9,1\n",
           "# item user rating\n007 ann 4.5\n9 bo 1\n",
           ",0,1,2\n0,ann,007,4.5\n1,bo,9,1\n",
           "brand,user_id,item_id,rating\nTotal,ann,007,4.5\nx,bo,9,1\nTotal,,,5.5\n",
           "item,user,rating\n007,ann,4.5\n9,bo,1\nTotal,2,5.5\n",
           "user,item,rating\nann,007,4.5\n[NULL],1,1\nNaT,1,1\n#REF!,1,1\n#VALUE!,1,1\nbo,9,1\n",
           "ann 007 4,5\nbo 9 1,0\n",
           "rating,item,user\n4.5,007,ann\n1,9,bo\n5.5,16,TOTAL\n",
           "%%MatrixMarket matrix coordinate real general\n% note\n\n9 9 2\nann 007 4.5\nbo 9 1\n",
           "user,item,rating\nann,007,4.5\nN/A,1,1\n\\N,1,1\nbo,,x\nbo,9,1\nGrand Total:,16,5.5\n",
           "user,item,rating,note\nann,007,4.5,\"27\\\", \\\"matte\\\"\"\nbo,9,1,\"C:\\\"\n",
           "user\titem\trating\tnote\nann\t007\t4.5\t\"open\nbo\t9\t1\t12\"\n",
           "user\titem\trating\tnote\nann\t007\t4.5\t\"open\nbo\t9\t1\tx\n",
           "user\titem\trating\tnote\nann\t007\t4.5\t\"two\nlines\"\nbo\t9\t1\tx\n",
           "user,item,rating,note\nann,007,4.5,\"open\nbo,9,1,12\"\n",
           "user,item,rating,note\nann,007,4.5,\"a\nb, c, d, e\"\nbo,9,1,x\n",
           "ann,007,4.5,a;b\nbo,9,1,c;d\n",
           "ann,007,4.5,\"a;b;c;d;e\"\nbo,9,1,\"a;b;c;d;e\"\n",
           "user,item,rating,\nann,007,4.5\nbo,9,1\n",
           "user,item,rating\nann,007,4.5,\nuser,item,rating\nbo,9.0,1,\n",
           "ann\t007\t4.5\t\"Weird\" Al\nbo\t9\t1\tx\n",
           ("{\"user\":{\"id\":\"ann\"},\"x\":[{\"item\":1}],\"item\":\"007\",\"rating\":4.5}\n"
            "{\"rating\":1,\"item\":9,\"user\":{\"id\":\"b\\u006f\"},\"x\":null}\n"),
       }) {
    EXPECT_THAT(Must(Read(text)), ElementsAre("ann|007|4.5", "bo|9|1")) << text;
  }
}

TEST(RowReaderTest, QuotesKeepDelimitersSpacesAndQuotes) {
  EXPECT_THAT(Must(Read(R"(" a,b","say ""hi""",1)")), ElementsAre(R"( a,b|say "hi"|1)"));
  EXPECT_THAT(Must(Read(R"("a\\","say \"hi\"",1)")), ElementsAre(R"(a\|say "hi"|1)"));
  EXPECT_THAT(Must(Read(R"("a\""b",c\d,1)")), ElementsAre(R"(a\"b|c\d|1)"));
}

TEST(RowReaderTest, TimesTextAndIdsAreNoLabels) {
  for (const char* text :
       {"ann,x\n", "ann,x,\n", "ann,x,click\n", "ann,x,1365029107\n", "ann,x,20240131\n",
        "ann,x,2024-01-31T10:00:00Z\n", "ann;x;31.01.2024\n", "user,item,timestamp\nann,x,5\n",
        "user,item,when\nann,x,1365029107123\n", "user,item,event\nann,x,view\n",
        "user,item,order_id\nann,x,5\n"}) {
    EXPECT_THAT(Must(Read(text)), ElementsAre("ann|x")) << text;
  }
  EXPECT_THAT(Must(Read("ann,x,2e9\n", {.columns = {"1", "2", "3"}})),
              ElementsAre(fmt::format("ann|x|{}", 2e9F)));
}

TEST(RowReaderTest, OptionsOverruleWhatTheFirstLinesSuggest) {
  EXPECT_THAT(Must(Read("user,item\na,b\n", {.header = false})), ElementsAre("user|item", "a|b"));
  EXPECT_THAT(Must(Read("who,what\na,b\n", {.header = true})), ElementsAre("a|b"));
  EXPECT_THAT(Must(Read("a;b,c\n", {.separator = "comma"})), ElementsAre("a;b|c"));
  EXPECT_THAT(Must(Read("1,2,3\n4,5,6\n", {.skip_lines = 1})), ElementsAre("4|5|6"));
  EXPECT_THAT(Must(Read("1.0,1E+20\n", {.exact_ids = true})), ElementsAre("1.0|1E+20"));
  EXPECT_THAT(Must(Read("Total,NA\n,x\n", {.exact_ids = true})), ElementsAre("Total|NA"));
  EXPECT_THAT(Must(Read("\xe9,b\n", {.encoding = "cp1251"})), ElementsAre("й|b"));
}

TEST(RowReaderTest, OtherLabelsShowWhichMarkIsDecimal) {
  EXPECT_THAT(Must(Read("a;b;1.250\na;c;4,5\na;d;1,250\n")),
              ElementsAre("a|b|1250", "a|c|4.5", "a|d|1.25"));
}

TEST(RowReaderTest, SkippingAnOpenQuoteLosesNoOtherRow) {
  std::vector<std::string> notices;
  const ReadOptions options{.skip_bad_rows = true,
                            .notify = [&](const std::string& text) { notices.push_back(text); }};
  EXPECT_THAT(Must(Read("1,1,1\n2,\"2,2\n3,3,3\n4,\"4,4\n5,5,x\n6,6,6\n", options)),
              ElementsAre("1|1|1", "3|3|3", "6|6|6"));
  EXPECT_THAT(notices, ElementsAre(testing::ContainsRegex("3 bad rows .* line 2: a quote")));
  EXPECT_THAT(Read("user,item,rating\n1,2,x\n", options).status(),
              Fails(Code::kInvalidArgument, "is bad; the first is line 2"));
}

TEST(RowReaderTest, ColumnsAreChosenByNameOrPosition) {
  const std::string text = "a,b,c,d\n1,2,3,4\n";
  EXPECT_THAT(Must(Read(text, {.columns = {"D", "a", "b"}})), ElementsAre("4|1|2"));
  EXPECT_THAT(Must(Read(text, {.columns = {"3", "2", "1"}})), ElementsAre("3|2|1"));
  EXPECT_THAT(Read(text).status(),
              Fails(Code::kInvalidArgument, "name the columns with --columns"));
  EXPECT_THAT(Read(text, {.columns = {"a", "e"}}).status(),
              Fails(Code::kInvalidArgument, R"(name "e")"));
  EXPECT_THAT(Read(text, {.columns = {"1", "5"}}).status(),
              Fails(Code::kInvalidArgument, "position 5"));
  EXPECT_THAT(Read(text, {.columns = {"1", "a"}}).status(), Fails(Code::kInvalidArgument, "twice"));
}

TEST(RowReaderTest, OnlyAllRowsShowThatAColumnIsNotTheUser) {
  std::string sorted;
  std::string counted;
  for (int row = 0; row < 600; ++row) {
    sorted += fmt::format("{},x{},5\n", row / 300, row);
    counted += fmt::format("{},x{},50\n", 2 * row, row % 7);
  }
  EXPECT_THAT(Read(sorted).status(),
              Fails(Code::kInvalidArgument, R"(only the values "0" and "1")"));
  EXPECT_THAT(Read(counted).status(), Fails(Code::kInvalidArgument, "counts the rows"));
  EXPECT_EQ(Must(Read(sorted + "2,x,5\n")).size(), 601);
  EXPECT_EQ(Must(Read(counted + "2,x,5\n")).size(), 601);
  EXPECT_EQ(Must(Read(sorted, {.columns = {"1", "2"}})).size(), 600);
  EXPECT_EQ(Must(Read("user,item,rating\n" + counted)).size(), 600);
}

TEST(RowReaderTest, AnIndexInAnyOrderIsNoUserButOneRowForEachUserIsFine) {
  const auto read = [](int step, const std::string& rest) {
    std::string text;
    for (int row = 0; row < 1200; ++row)
      text += fmt::format("{},{},{}\n", (row + 1) * step % 1201, 100 + row % 7, rest);
    return Read(text).status();
  };
  for (const int step : {1, 1200, 77}) {  // Up, down and shuffled.
    for (const char* rest : {"104", "tea", "104,1", "104,881250949", "881250949"})
      EXPECT_THAT(read(step, rest), Fails(Code::kInvalidArgument, "counts the rows")) << rest;
    for (const char* rest : {"4,881250949", "9,1706731560", "4.5", "1706731560"})
      EXPECT_EQ(read(step, rest), absl::OkStatus()) << rest;
  }
}

TEST(RowReaderTest, AClickMayBeAWord) {
  EXPECT_THAT(Must(Read("user,item,clicked\nNat,x,t\nNat,y,No\n")),
              ElementsAre("Nat|x|1", "Nat|y|0"));
}

TEST(RowReaderTest, ItNamesTheTimeOnceItUsesIt) {
  const ScratchDirectory scratch;
  WriteFile(scratch.path() / "f", "user,item,rating,date\na,x,1,2024-01-31\n");
  RowReader reader = Must(RowReader::Open({.paths = {scratch.path() / "f"}}));
  EXPECT_THAT(reader.DescribeColumns(), testing::EndsWith(R"(label "rating")"));
  reader.KeepLatestRatings();
  EXPECT_THAT(reader.DescribeColumns(), testing::EndsWith(R"(, with times from "date")"));
}

TEST(RowReaderTest, ARatingIsLeftOutIfALaterOneLiesAboveIt) {
  const auto read = [](const std::string& rows, const ReadOptions& options = {}) {
    return Read("user,item,rating,date\n" + rows, options, /*ratings=*/true);
  };
  EXPECT_THAT(Must(read("a,x,1,1700000002\na,x,2,1700000001\na,y,3,5\na,x,4,1700000002\na,y,5,\n")),
              ElementsAre("a|x|1", "a|y|3", "a|x|4"));
  std::string twice = "a,x,1,01/02/2024\na,x,2,02/01/2024\n";
  EXPECT_THAT(read(twice).status(),
              Fails(Code::kInvalidArgument, "line 3: its pair is rated twice"));
  EXPECT_THAT(Must(read(twice, {.date_order = tabular::DateOrder::kDayFirst})),
              ElementsAre("a|x|1"));
  EXPECT_EQ(Must(read("a,x,1,01/02/2024\na,y,2,some day\n")).size(), 2);
  for (int row = 0; row < 300; ++row) twice += fmt::format("b,{},3,03/03/2024\n", row);
  EXPECT_EQ(Must(read(twice + "c,x,3,13/03/2024\n")).size(), 302);
  EXPECT_EQ(Must(read(twice + "c,x,3,03/13/2024\n")).size(), 303);
}

TEST(RowReaderTest, AnEventMayLackItsTimeOrItsType) {
  EXPECT_THAT(Must(ReadEvents("a,x,,View\na,x,1970-01-02,NULL\n,x,1970-01-03,buy\na,x,NaT,2.0\n")),
              ElementsAre("-inf|View", "86400|", "-inf|2"));
}

TEST(RowReaderTest, ABadTimeOrTypeMakesABadRow) {
  const std::string rows = "a,x,5,view\na,x,soon,view\na,x,soon,view\na,x,6,buy\n";
  EXPECT_THAT(ReadEvents(rows).status(),
              Fails(Code::kInvalidArgument, R"(line 3: "soon" is no time)"));
  EXPECT_THAT(Must(ReadEvents(rows, {.skip_bad_rows = true})), ElementsAre("5|view", "6|buy"));
  EXPECT_THAT(ReadEvents("a,x,5," + std::string(65, 'v'), {.event = "event"}).status(),
              Fails(Code::kInvalidArgument, "over 64 bytes"));
}

TEST(RowReaderTest, ADateFarDownSettlesTheOrderAndAnAmbiguousOneIsNotSkipped) {
  std::string rows;
  for (int row = 0; row < 300; ++row) rows += "a,x,02/01/1970,view\n";
  EXPECT_EQ(Must(ReadEvents(rows + "a,x,13/01/1970,view\n"))[0], "86400|view");
  EXPECT_EQ(Must(ReadEvents(rows + "a,x,01/13/1970,view\n"))[0], "2678400|view");
  EXPECT_THAT(ReadEvents(rows + "a,x,01/01/1970,view\n", {.skip_bad_rows = true}).status(),
              Fails(Code::kInvalidArgument, "--day-first or --month-first"));
}

TEST(RowReaderTest, MinLabelLeavesOutLowerRows) {
  EXPECT_THAT(Must(Read("1,1,3.9\n1,2,4\n", {.min_label = 4})), ElementsAre("1|2|4"));
  EXPECT_THAT(Read("1,1,3\n", {.min_label = 4}).status(),
              Fails(Code::kInvalidArgument, "it has 1 below --min-label"));
}

TEST(RowReaderTest, AFaultIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,3\r\n\r\n1,2\r\n", "f.csv, line 3: it has 2 fields, and other rows have 3"},
      {"1,2,3\n1,2,3,4\n", "line 2: it has 4 fields"},
      {"1,2,good\n1,2,3\n", R"(line 1: the label "good" is no finite number)"},
      {"u,i,rating\n1,2,nan\n", R"(line 2: the label "nan")"},
      {"1,2,3\n1,2,1e99\n", R"(line 2: the label "1e99")"},
      {"u,i,rating\n1,2,\n", "line 2: the label is empty; --columns 1,2 reads every row"},
      {"1,2,3\n1,caf\x81,3\n", "line 2: it is not UTF-8; name the file's encoding"},
      {"1,2,3\n1,\"2,3\n1,2,3\n", "line 2: a quote is opened and never closed"},
      {"1,2,3\n1,\"2\"x,3\n", "line 2: text follows the closing quote"},
      {"1,2\n1,2,3\n1,2,3\n", "line 1: it has 2 fields"},
      {"Title\n\nuser,item,rating\n1,2,4,5\n", "line 4: it has 4 fields, and the header has 3"},
      {"1,2,3\nuser,item,rating\n1,2,3\n", R"(line 2: the label "rating")"},
      {"{\"user\":1,\"item\":2}\n{\"user\":1,\n", "line 2: it is not one JSON object"},
      {"user,item\nNULL,1\n2,\n", "is left: it has 1 with no item, 1 with no user"},
      {"a;x;1.250\na;y;3\n", R"(line 1: the label "1.250" may have)"},
      {"tea,ham,,,\neggs,jam,milk,,\n", "as if each listed a basket's items"},
      {"a 1 2\nb 1 2 3\nc 4\nd 5 6 7 8\n", "as if each listed a user's items"},
      {"%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 5\n", "only general ones"},
      {"{\"user\":1,\"item\":[2,3]}\n", R"(line 1: "item" holds lists)"},
      {"{\"user\":1,\"item\":2}\n{\"user\":1,\"item\":[2]}\n", "line 2: the item is a list"},
      {"1,2,3\n" + std::string(kMaxLineBytes + 1, 'x'), "line 2: it is longer than the limit"},
      {"lonely\n", "line 1: \"lonely\" is one field"},
      {" \n", "f.csv is empty"},
      {"user,item,rating\n", "a header and no rows"},
      {"\x1f\x8b\x08", "gzip"},
      {"\xff\xfeu", "line 1: it is not UTF-16LE"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Read(text).status(), Fails(Code::kInvalidArgument, message));
  }
}

TEST(RowReaderTest, LineNumbersHoldAcrossBuffers) {
  std::string text;
  for (int i = 0; i < 70'000; ++i) text += "1,2,3\r\n";  // Seven bytes, so some reads split a CRLF.
  EXPECT_THAT(Read(text + "x\r\n").status(), Fails(Code::kInvalidArgument, "line 70001:"));
}

}  // namespace
}  // namespace factord::cli
