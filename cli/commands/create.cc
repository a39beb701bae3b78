#include "cli/client/client.h"
#include "cli/commands/commands.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {

absl::Status Create(const Target& target, const SpecOptions& spec) {
  v1::CreateModelRequest request;
  request.set_model(target.model);
  ASSIGN_OR_RETURN(*request.mutable_spec(), ReadSpec(spec.path, spec.flags));
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::CreateModelResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("created {}, with {} tables\n", target.model, response.model().tables_size());
  return absl::OkStatus();
}

}  // namespace factord::cli
