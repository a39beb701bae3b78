#ifndef FACTORD_CLI_PARQUET_ARROW_JSON_TEXTS_H_
#define FACTORD_CLI_PARQUET_ARROW_JSON_TEXTS_H_

#include "cli/parquet/arrow/text_column.h"

namespace factord::cli {

// Returns each value as JSON, in which a map is a list of records. A null stays null.
arrow::Result<Texts> JsonTexts(const ArrowArray& values);

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_JSON_TEXTS_H_
