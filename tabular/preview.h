// A table's header and a sample of its rows.

#ifndef FACTORD_TABULAR_PREVIEW_H_
#define FACTORD_TABULAR_PREVIEW_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

namespace factord::tabular {

using Fields = std::vector<std::string>;

// As much of a table as it takes to tell what its columns are.
struct Preview {
  // Returns the column's values, without the missing ones.
  std::vector<std::string_view> ValuesOf(size_t column) const;

  // Returns whether the column has values, and over half of them pass the test.
  bool Mostly(size_t column, bool (*test)(std::string_view)) const;

  // Returns the column's header in quotes, or else a name such as "column 2".
  std::string NameOf(size_t column) const;

  // Returns each column's header or, if it has none, its position from 1.
  Fields Names() const;

  // Finds a column by its header, in any letter case and with or without its type, or by its
  // position from 1. An error names `flag`.
  absl::StatusOr<size_t> Find(std::string_view flag, const std::string& wanted) const;

  // Says whether the column comes from the names of folders, such as "day=2024-01-31".
  bool IsFolderKey(size_t column) const { return column + folder_keys >= width; }

  size_t width = 0;
  Fields header;             // Empty if there is none.
  std::vector<Fields> rows;  // Some of them, in order. Each has `width` fields.
  size_t folder_keys = 0;    // They are the last columns.
};

// Returns whether a user who writes `wanted` means this header.
bool IsCalled(std::string_view header, const std::string& wanted);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_PREVIEW_H_
