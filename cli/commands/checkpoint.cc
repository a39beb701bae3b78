#include <google/protobuf/util/time_util.h>

#include "cli/client/client.h"
#include "cli/commands/commands.h"
#include "cli/io/output.h"
#include "factord/v1/checkpoint_service.pb.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

template <typename Request>
Request Naming(const Target& target, const std::string& name) {
  Request request;
  request.set_model(target.model);
  request.set_name(name);
  return request;
}

}  // namespace

absl::Status SaveCheckpoint(const Target& target, const std::string& name) {
  const auto request = Naming<v1::SaveCheckpointRequest>(target, name);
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
                               const RestoreOptions& options,
                               const std::optional<v1::Placement>& placement) {
  auto request = Naming<v1::RestoreCheckpointRequest>(target, name);
  request.set_into(options.into);
  request.set_in_place(options.in_place);
  request.set_with_forgotten(options.with_forgotten);
  if (placement) *request.mutable_placement() = *placement;
  ASSIGN_OR_RETURN(const auto response,
                   Client(target).Call<v1::RestoreCheckpointResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("restored {} as version {} of {}\n", name, response.version(),
             options.into.empty() ? target.model : options.into);
  return absl::OkStatus();
}

absl::Status DeleteCheckpoint(const Target& target, const std::string& name) {
  const auto request = Naming<v1::DeleteCheckpointRequest>(target, name);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::DeleteCheckpointResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("deleted {} of {}\n", name, target.model);
  return absl::OkStatus();
}

}  // namespace factord::cli
