#ifndef FACTORD_CLI_PARQUET_ARROW_READER_H_
#define FACTORD_CLI_PARQUET_ARROW_READER_H_

#include "cli/parquet/module.h"

namespace factord::cli {

absl::StatusOr<std::unique_ptr<ParquetReader>> OpenArrowReader(int descriptor,
                                                               bool keeps_originals);

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_READER_H_
