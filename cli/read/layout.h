// Where a table begins in its file, and how its rows are cut.

#ifndef FACTORD_CLI_READ_LAYOUT_H_
#define FACTORD_CLI_READ_LAYOUT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/read/fields.h"
#include "cli/read/read_options.h"

namespace factord::cli {

// Whether a row has the names that a header of this kind of file is known by.
using NamesColumns = std::function<bool(const Fields&)>;

struct Layout {
  tabular::Preview table;  // With the first rows.
  std::string separator;
  size_t title_lines = 0;      // Those above the table, but for blank ones.
  size_t first_line = 0;       // The first after the header or the title, from 0.
  bool may_be_header = false;  // The first row is taken as data, though nothing shows that it is.
};

// From a file's first lines, of which the first is not blank. An error is about that line.
absl::StatusOr<Layout> FindLayout(std::span<const std::string> lines, const ReadOptions& options,
                                  const NamesColumns& names_columns);

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_LAYOUT_H_
