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
  // The column's values, without the missing ones.
  std::vector<std::string_view> ValuesOf(size_t column) const;

  // Whether the column has values, and over half of them pass the test.
  bool Mostly(size_t column, bool (*test)(std::string_view)) const;

  // Its header in quotes, or else such as "column 2".
  std::string NameOf(size_t column) const;

  // By a header, in any case and with or without its type, or by a position from 1. `flag` is for
  // the error.
  absl::StatusOr<size_t> Find(std::string_view flag, const std::string& wanted) const;

  size_t width = 0;
  Fields header;             // Empty if there is none.
  std::vector<Fields> rows;  // Some of them, in order. Each has `width` fields.
};

// Whether a user who writes `wanted` means this header.
bool IsCalled(std::string_view header, const std::string& wanted);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_PREVIEW_H_
