#include "cli/commands/client_flags.h"
#include "cli/commands/spec_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

absl::Status Create(const Target& target, const SpecOptions& spec) {
  v1::CreateModelRequest request;
  request.set_model(target.model);
  ASSIGN_OR_RETURN(*request.mutable_spec(), spec.Read());
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::CreateModelResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("created {}, with {} tables\n", target.model, response.model().tables_size());
  return absl::OkStatus();
}

}  // namespace

void AddCreate(Command& program) {
  Command& command = program.AddSubcommand("create", "Make an untrained model from a spec");
  const Target& target = AddModelFlags(command);
  auto& spec = command.NewOptions<SpecOptions>();
  command.app().add_option("SPEC", spec.path,
                           "A JSON file; - is standard input. Default: plain tables");
  AddPlaceFlag(command.app(), spec.flags);
  command.OnRun([&] { return Create(target, spec); });
}

}  // namespace factord::cli
