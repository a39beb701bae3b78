// The flags of the commands that read rows. `file` must outlive `app`'s parsing.

#ifndef FACTORD_CLI_COMMANDS_FILE_FLAGS_H_
#define FACTORD_CLI_COMMANDS_FILE_FLAGS_H_

#include <CLI/CLI.hpp>

#include "cli/read/read_options.h"

namespace factord::cli {

// Both add the flags of the file's format, their own, and last the arguments FILE..., which they
// return. They send the reader's notices to standard error, each once however often it reads.
CLI::Option& AddRowFile(CLI::App& app, ReadOptions& file);
CLI::Option& AddItemFile(CLI::App& app, ReadOptions& file);

void AddExactIds(CLI::App& app, bool& exact);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_FILE_FLAGS_H_
