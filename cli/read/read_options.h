#ifndef FACTORD_CLI_READ_READ_OPTIONS_H_
#define FACTORD_CLI_READ_READ_OPTIONS_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/io/files.h"
#include "tabular/numbers.h"
#include "tabular/times.h"

namespace factord::cli {

// What is empty or absent here is learned from the file's first lines.
struct ReadOptions {
  // Returns false for standard input and for a pipe.
  bool can_read_twice() const { return std::ranges::all_of(paths, CanReadTwice); }

  std::vector<std::string> paths;  // Of files and folders. "-" is standard input.
  std::string encoding;            // A name that iconv knows.
  std::string separator;           // Its text, or a name such as "tab".
  std::optional<bool> header;
  size_t skip_lines = 0;
  bool skip_bad_rows = false;
  bool exact_ids = false;  // "42.0", "1.2E+15" and "NULL" are ids like any other.

  // Header names or positions from 1: USER,ITEM[,LABEL] for rows, and
  // ITEM[,TITLE[,TAGS[,AVAILABLE]]] for items, where any but the first may be empty.
  std::vector<std::string> columns;

  // A pause in a pipe ends a batch, and the look at the first lines. Without this, the writer's
  // timing changes nothing.
  bool live = false;

  // Rows then have what their fields' texts leave out, so that they can be written again.
  bool keeps_originals = false;

  // Told of guesses and skipped rows, a sentence at a time. May be null.
  std::function<void(const std::string&)> notify;

  std::string tag_separator;  // For items alone.

  // The rest is for rows alone.
  std::optional<tabular::DecimalMark> decimal_mark;
  std::string time;      // The column.
  std::string event;     // The column of the events' types.
  bool no_time = false;  // These turn the guesses at those off.
  bool no_event = false;
  tabular::DateOrder date_order = tabular::DateOrder::kUnknown;
  std::optional<float> min_label;  // Rows below it are left out.

  // The types of a table's columns. For a model that takes features, the first two are the further
  // columns that it reads.
  std::vector<std::string> categories;
  std::vector<std::string> quantities;
  std::vector<std::string> lists;
  std::vector<std::string> ignored;

  std::string label;     // The column that a model of a table predicts.
  std::string positive;  // Its value that counts as 1.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_READ_OPTIONS_H_
