// The conversion of Arrow's values to the text that a CSV file would have, and back.

#ifndef FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_
#define FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_

#include <arrow/array/array_binary.h>
#include <arrow/result.h>

#include <memory>
#include <vector>

#include "cli/io/row.h"

namespace factord::cli {

struct TextColumn {
  // `values` is no struct.
  static arrow::Result<TextColumn> Of(const std::shared_ptr<arrow::Array>& values);

  std::shared_ptr<arrow::StringArray> texts;  // A null stays null.
  FieldKind kind = FieldKind::kScalar;        // Of those that are not null.
};

// Returns the type itself if ParseTexts can restore its values, and otherwise null.
ParquetType RestorableType(const ParquetType& type);

arrow::Result<std::shared_ptr<arrow::Array>> ParseTexts(const std::shared_ptr<arrow::Array>& texts,
                                                        const ParquetType& type);

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_
