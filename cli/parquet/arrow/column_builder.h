#ifndef FACTORD_CLI_PARQUET_ARROW_COLUMN_BUILDER_H_
#define FACTORD_CLI_PARQUET_ARROW_COLUMN_BUILDER_H_

#include <arrow/chunked_array.h>

#include <memory>
#include <string_view>
#include <utility>

#include "cli/parquet/arrow/text_column.h"

namespace factord::cli {

// Gathers a column from texts, which it parses, and from values, which it does not
// copy.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(ParquetType type) : type_(std::move(type)) {}

  // An empty text is null.
  arrow::Status AddText(std::string_view text);
  arrow::Status AddValue(const ArrowArray& values, int64_t index);

  // Returns what has been added, and starts anew.
  arrow::Result<std::shared_ptr<arrow::ChunkedArray>> Finish();

 private:
  arrow::Status EndRun();

  ParquetType type_;
  arrow::ArrayVector runs_;

  // The open run is either texts, or a range of values_.
  arrow::StringBuilder texts_;
  ArrowArray values_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_COLUMN_BUILDER_H_
