#ifndef FACTORD_CLI_PARQUET_ARROW_WRITER_H_
#define FACTORD_CLI_PARQUET_ARROW_WRITER_H_

#include "cli/parquet/module.h"

namespace factord::cli {

absl::StatusOr<std::unique_ptr<RowWriter>> OpenArrowWriter(
    std::FILE* file, const std::vector<ParquetColumn>& columns);

}  // namespace factord::cli

#endif  // FACTORD_CLI_PARQUET_ARROW_WRITER_H_
