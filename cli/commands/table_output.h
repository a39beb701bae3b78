// Where a command writes a table, and in what format.

#ifndef FACTORD_CLI_COMMANDS_TABLE_OUTPUT_H_
#define FACTORD_CLI_COMMANDS_TABLE_OUTPUT_H_

#include <absl/status/statusor.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <string>
#include <vector>

#include "cli/parquet/module.h"

namespace factord::cli {

struct TableOutput {
  // Adds --format and --output, and returns them.
  std::vector<CLI::Option*> AddFlags(CLI::App& app, const std::vector<std::string>& formats);

  // Returns that of the flag, or else the one that the path's ending names, or else "".
  std::string Format() const;

  // Opens a writer of Parquet if that is the format, and otherwise one of CSV.
  absl::StatusOr<std::unique_ptr<RowWriter>> OpenWriter(std::FILE* file,
                                                        const std::vector<ParquetColumn>& columns,
                                                        bool verbatim = false) const;

  std::string format;
  std::string path = "-";
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_TABLE_OUTPUT_H_
