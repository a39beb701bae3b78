#include <google/protobuf/util/time_util.h>

#include "cli/commands/client_flags.h"
#include "cli/commands/spec_flags.h"
#include "cli/commands/transfer_flags.h"
#include "cli/io/output.h"
#include "factord/v1/checkpoint_service.pb.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

struct RestoreOptions {
  v1::ModelSpec spec;  // Holds only the placement.
  std::string into;
  bool in_place = false;
  bool with_forgotten = false;
  bool with_details = false;
};

template <typename Request>
Request CheckpointRequest(const Target& target, const std::string& name) {
  Request request;
  request.set_model(target.model);
  request.set_name(name);
  return request;
}

absl::Status SaveCheckpoint(const Target& target, const std::string& name) {
  const auto request = CheckpointRequest<v1::SaveCheckpointRequest>(target, name);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::SaveCheckpointResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("saved version {} of {} as {} ({} bytes)\n", response.version(), target.model, name,
             Grouped(response.checkpoint().bytes()));
  return absl::OkStatus();
}

absl::Status ListCheckpoints(const Target& target) {
  v1::ListCheckpointsRequest request;
  request.set_model(target.model);
  ASSIGN_OR_RETURN(const auto list,
                   Client(target).CallForAllPages<v1::ListCheckpointsResponse>(request));
  if (target.json) return PrintJson(list);

  TextTable table = {{"CHECKPOINT", "VERSION", "BYTES", "TAKEN"}};
  for (const v1::Checkpoint& checkpoint : list.checkpoints()) {
    if (checkpoint.error().empty()) {
      table.push_back({checkpoint.name(), std::to_string(checkpoint.version()),
                       Grouped(checkpoint.bytes()),
                       google::protobuf::util::TimeUtil::ToString(checkpoint.create_time())});
    } else {
      table.push_back({checkpoint.name(), "?", "?", checkpoint.error()});
    }
  }
  PrintTable(table);
  return absl::OkStatus();
}

absl::Status RestoreCheckpoint(const Target& target, const std::string& name,
                               const RestoreOptions& options) {
  auto request = CheckpointRequest<v1::RestoreCheckpointRequest>(target, name);
  request.set_into(options.into);
  request.set_with_details(options.with_details);
  request.set_in_place(options.in_place);
  request.set_with_forgotten(options.with_forgotten);
  if (options.spec.has_placement()) *request.mutable_placement() = options.spec.placement();
  ASSIGN_OR_RETURN(const auto response,
                   Client(target).Call<v1::RestoreCheckpointResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("restored {} as version {} of {}\n", name, response.version(),
             options.into.empty() ? target.model : options.into);
  return absl::OkStatus();
}

absl::Status DeleteCheckpoint(const Target& target, const std::string& name) {
  const auto request = CheckpointRequest<v1::DeleteCheckpointRequest>(target, name);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::DeleteCheckpointResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("deleted {} of {}\n", name, target.model);
  return absl::OkStatus();
}

// Adds the arguments MODEL and NAME, and has the command pass them to `run`.
void OnCheckpoint(Command& command,
                  std::function<absl::Status(const Target&, const std::string&)> run) {
  const Target& target = AddModelFlags(command);
  auto& name = command.NewOptions<std::string>();
  command.app().add_option("NAME", name, "The checkpoint's name")->required();
  command.OnRun([&target, &name, run = std::move(run)] { return run(target, name); });
}

void AddRestore(Command& parent) {
  Command& command = parent.AddSubcommand("restore", "Roll it back, or fork it");
  auto& options = command.NewOptions<RestoreOptions>();
  OnCheckpoint(command, [&](const Target& target, const std::string& name) {
    return RestoreCheckpoint(target, name, options);
  });
  CLI::App& app = command.app();
  AddPlaceFlag(app, options.spec);
  app.add_flag("--in-place", options.in_place, "Free the live model first; calls fail meanwhile")
      ->excludes(app.add_option("--into", options.into, "The name of a new model to restore into"));
  AddWithForgotten(app, options.with_forgotten);
  AddWithDetails(app, options.with_details);
}

}  // namespace

void AddCheckpoint(Command& program) {
  Command& parent =
      program.AddSubcommand("checkpoint", "Save, list, restore or delete checkpoints");
  parent.app().require_subcommand(1);
  OnCheckpoint(parent.AddSubcommand("save", "Save the model as it is"), SaveCheckpoint);
  Command& list = parent.AddSubcommand("list", "List its checkpoints");
  const Target& target = AddModelFlags(list);
  list.OnRun([&] { return ListCheckpoints(target); });
  AddRestore(parent);
  OnCheckpoint(parent.AddSubcommand("delete", "Delete one"), DeleteCheckpoint);
}

}  // namespace factord::cli
