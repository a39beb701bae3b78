// The flags that set a model's spec.

#ifndef FACTORD_CLI_COMMANDS_SPEC_FLAGS_H_
#define FACTORD_CLI_COMMANDS_SPEC_FLAGS_H_

#include <absl/status/statusor.h>
#include <CLI/CLI.hpp>

#include "factord/v1/model.pb.h"

namespace factord::cli {

struct SpecOptions {
  // Reads the JSON file, if there is a path, and sets the fields of `flags` over it.
  absl::StatusOr<v1::ModelSpec> Read() const;

  std::string path;
  v1::ModelSpec flags;
};

// Adds a flag that sets the spec's enum field of the same name: "--task rate" is TASK_RATE.
void AddEnumFlag(CLI::App& app, v1::ModelSpec& spec, const std::string& name, const char* help);

void AddTaskFlag(CLI::App& app, v1::ModelSpec& spec);
void AddPlaceFlag(CLI::App& app, v1::ModelSpec& spec);
void AddSpecFileFlag(CLI::App& app, std::string& path);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_SPEC_FLAGS_H_
