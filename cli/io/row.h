// A row of a table as text, which is how every format is read and written.

#ifndef FACTORD_CLI_IO_ROW_H_
#define FACTORD_CLI_IO_ROW_H_

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace arrow {
class Array;
class DataType;
}  // namespace arrow

namespace factord::cli {

using FieldViews = std::span<const std::string_view>;

// Null is absent. A list is "a|b", and so is a list with records, which are left out of it.
enum class FieldKind : uint8_t { kAbsent, kScalar, kList, kRecords };

// The type that a column has in Parquet, or null for text.
using ParquetType = std::shared_ptr<arrow::DataType>;

// What a field's text leaves out, for a command that writes the row again.
struct Original {
  std::shared_ptr<arrow::Array> array;  // From Parquet: it has the value at `index`.
  int64_t index = 0;
  std::string json;  // Of a list with records, and otherwise empty.
};

struct Row {
  FieldKind kind(size_t column) const { return kinds.empty() ? FieldKind::kScalar : kinds[column]; }

  std::vector<std::string_view> fields;
  std::vector<FieldKind> kinds;     // Empty if the format has only scalars.
  std::vector<Original> originals;  // Empty unless they are asked for, and the format has some.
  absl::Status fault;               // Why the row is bad, if it is. Then it has no fields.
};

// Writes the rows of a table, in some format.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  // The first fields may have originals.
  virtual absl::Status Add(FieldViews fields, std::span<const Original> originals) = 0;

  // Passes on the rows so far, if the format lets a reader take them before the end.
  virtual absl::Status Flush() = 0;
  virtual absl::Status Close() = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_IO_ROW_H_
