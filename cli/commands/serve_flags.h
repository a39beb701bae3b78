#ifndef FACTORD_CLI_COMMANDS_SERVE_FLAGS_H_
#define FACTORD_CLI_COMMANDS_SERVE_FLAGS_H_

#include <CLI/CLI.hpp>

#include "cli/commands/commands.h"

namespace factord::cli {

// Each has a variable too: --max-memory is FACTORD_MAX_MEMORY.
void AddServeFlags(CLI::App& app, ServeOptions& options);

// A variable that names tokens or TLS files must not be empty, as it is when a script has lost its
// value. It would count as unset, and leave the server open.
absl::Status CheckAccessVariables();

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_SERVE_FLAGS_H_
