// The conversion of Arrow's values to the text that a CSV file would have, and back.

#ifndef FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_
#define FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/result.h>

#include <memory>
#include <vector>

#include "cli/io/row.h"

namespace factord::cli {

using ArrowArray = std::shared_ptr<arrow::Array>;
using Texts = std::shared_ptr<arrow::StringArray>;

// Calls `text_of` with the index of each value that is not null.
template <typename TextOf>
arrow::Result<Texts> BuildTexts(const arrow::Array& values, const TextOf& text_of) {
  arrow::StringBuilder builder;
  for (int64_t i = 0; i < values.length(); ++i)
    ARROW_RETURN_NOT_OK(values.IsNull(i) ? builder.AppendNull() : builder.Append(text_of(i)));
  Texts texts;
  ARROW_RETURN_NOT_OK(builder.Finish(&texts));
  return texts;
}

struct TextColumn {
  // `values` is no struct.
  static arrow::Result<TextColumn> Of(const ArrowArray& values);

  Texts texts;                          // A null stays null.
  FieldKind kind = FieldKind::kScalar;  // Of those that are not null.
};

// These replace a dictionary with its values, and leave any other column alone.
ParquetType DecodedType(const ParquetType& type);
arrow::Result<ArrowArray> Decoded(const ArrowArray& values);

// Parses texts as the type, or widens values to it.
arrow::Result<ArrowArray> Converted(const ArrowArray& values, const ParquetType& type);

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_TEXT_COLUMN_H_
