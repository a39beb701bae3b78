#include "cli/commands/file_flags.h"

#include <absl/strings/str_split.h>

#include <cmath>
#include <memory>
#include <set>

#include "cli/commands/command.h"
#include "cli/read/encoding.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

std::string CheckNotEmpty(const std::string& path) {
  return path.empty() ? "the path is empty" : "";
}

void AddFormatFlags(CLI::App& app, ReadOptions& file) {
  app.add_option("--encoding", file.encoding, "Such as windows-1252; by default UTF-8")
      ->type_name("NAME")
      ->check([](const std::string& name) { return MessageOf(Decoder::From(name).status()); });
  app.add_option("--separator", file.separator, "comma, tab, semicolon, space, bar, or its text")
      ->check([](const std::string& text) {
        const bool usable = !text.empty() && text.find_first_of("\"\r\n") == std::string::npos;
        return std::string(usable ? "" : "give some text with no quote or line end");
      });
  app.add_flag_callback(
         "--header", [&file] { file.header = true; }, "The first row names the columns")
      ->excludes(app.add_flag_callback(
          "--no-header", [&file] { file.header = false; }, "The first row is data"));
  app.add_option("--skip-lines", file.skip_lines, "Pass over the first lines")
      ->type_name("N")
      ->check(CheckUnsigned);
  app.add_flag("--skip-bad-rows", file.skip_bad_rows, "Count bad rows instead of stopping at one");
  AddExactIds(app, file.exact_ids);

  file.notify = [printed = std::make_shared<std::set<std::string>>()](const std::string& notice) {
    if (printed->insert(notice).second) fmt::print(stderr, "factord: {}\n", notice);
  };
}

void AddColumnsFlag(CLI::App& app, ReadOptions& file, const std::string& form, size_t least,
                    size_t most) {
  const auto set = [&file, form, least, most](const std::string& list) {
    file.columns = absl::StrSplit(list, ',');
    if (file.columns.size() < least || file.columns.size() > most || file.columns[0].empty()) {
      throw CLI::ValidationError("--columns", "give " + form);
    }
  };
  app.add_option_function<std::string>("--columns", set, "Header names, or positions from 1")
      ->type_name(form);
}

void AddRowFlags(CLI::App& app, ReadOptions& file) {
  const auto set_min_label = [&file](float label) {
    if (!std::isfinite(label)) throw CLI::ValidationError("--min-label", "give a finite number");
    file.min_label = label;
  };
  app.add_option_function<float>("--min-label", set_min_label, "Leave out rows with a lower label");
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* help) {
    app.add_option(name, list, help)
        ->type_name("COLUMN,...")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  app.add_option("--label", file.label, "Read a table of any columns, and predict this one")
      ->type_name("COLUMN")
      ->excludes("--columns")
      ->excludes("--min-label");
  app.add_option("--positive", file.positive, "The label's value that counts as 1; others are 0")
      ->type_name("VALUE");
  add_list("--categories", file.categories,
           "The columns of a table, or an fm's, that hold categories");
  add_list("--quantities,--numbers", file.quantities, "Those that hold numbers");
  add_list("--lists", file.lists, "Those of a table that hold lists, such as a|b");
  add_list("--ignore", file.ignored, "Those of a table to leave out");
  const auto add_mark = [&](const char* name, tabular::DecimalMark mark, const char* help) {
    return app.add_flag_callback(
        name, [&file, mark] { file.decimal_mark = mark; }, help);
  };
  add_mark("--decimal-comma", tabular::DecimalMark::kComma,
           "1,234 is just over 1, and 1.234 over 1000")
      ->excludes(add_mark("--decimal-point", tabular::DecimalMark::kPoint, "1,234 is over 1000"));
  app.add_option("--time", file.time, "The column that says when each row happened")
      ->type_name("COLUMN")
      ->excludes(app.add_flag("--no-time", file.no_time, "Take no column for the time"));
  app.add_option("--event", file.event, "The column of the events' types, such as view or purchase")
      ->type_name("COLUMN")
      ->excludes(app.add_flag("--no-event", file.no_event, "Take no column for those"));
  const auto add_order = [&](const char* name, tabular::DateOrder order, const char* help) {
    return app.add_flag_callback(
        name, [&file, order] { file.date_order = order; }, help);
  };
  add_order("--day-first", tabular::DateOrder::kDayFirst, "01/02/2024 is in February")
      ->excludes(add_order("--month-first", tabular::DateOrder::kMonthFirst, "It is in January"));
}

}  // namespace

void AddExactIds(CLI::App& app, bool& exact) {
  app.add_flag("--exact-ids", exact, "Take ids such as 42.0 and NULL as they are written");
}

CLI::Option& AddRowFile(CLI::App& app, ReadOptions& file) {
  AddColumnsFlag(app, file, "USER,ITEM[,LABEL]", 2, 3);
  AddRowFlags(app, file);
  AddFormatFlags(app, file);
  return *app.add_option("FILE", file.paths,
                         "Files or folders of events, or of a table; - is standard input")
              ->check(CheckNotEmpty);
}

CLI::Option& AddItemFile(CLI::App& app, ReadOptions& file) {
  AddColumnsFlag(app, file, "ITEM[,TITLE[,TAGS[,AVAILABLE]]]", 1, 4);
  app.add_option("--tag-separator", file.tag_separator, "By default |, or else ; or a comma")
      ->type_name("TEXT");
  AddFormatFlags(app, file);
  return *app.add_option("FILE", file.paths,
                         "Files or folders of items' details; - is standard input")
              ->check(CheckNotEmpty);
}

}  // namespace factord::cli
