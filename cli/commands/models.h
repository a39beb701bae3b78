// The parts of the output of `factord models` that other commands print too.

#ifndef FACTORD_CLI_COMMANDS_MODELS_H_
#define FACTORD_CLI_COMMANDS_MODELS_H_

#include <string>

#include "factord/v1/model.pb.h"

namespace factord::cli {

std::string SettingsOf(const v1::Als& als);
std::string KindOf(const v1::ModelSpec& spec);
void PrintTablesOf(const v1::Model& model);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_MODELS_H_
