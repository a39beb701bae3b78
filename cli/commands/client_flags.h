// The flags of the commands that call a server.

#ifndef FACTORD_CLI_COMMANDS_CLIENT_FLAGS_H_
#define FACTORD_CLI_COMMANDS_CLIENT_FLAGS_H_

#include "cli/client/client.h"
#include "cli/commands/command.h"

namespace factord::cli {

// The server and the model that a command acts on, and the form of its output.
struct Target : ClientOptions {
  std::string model;
  bool json = false;
};

// Adds the flags of the server and the credentials, --json, and a step that loads the credentials.
Target& AddClientFlags(Command& command);

// Adds those, and the required argument MODEL.
Target& AddModelFlags(Command& command);

void AddMinVersion(CLI::App& app, uint64_t& version);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_CLIENT_FLAGS_H_
