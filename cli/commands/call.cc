#include <algorithm>
#include <iostream>
#include <iterator>

#include "cli/commands/client_flags.h"
#include "cli/io/output.h"
#include "proto/json.h"
#include "proto/rpcs.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

std::vector<std::string> UnaryRpcNames() {
  std::vector<std::string> names;
  for (const proto::Rpc* rpc : proto::AllRpcs()) {
    if (!rpc->client_streaming() && !rpc->server_streaming()) names.emplace_back(rpc->name());
  }
  return names;
}

// Calls one of UnaryRpcNames(). A `json` of "-" is read from standard input.
absl::Status Call(const Target& target, const std::string& rpc, std::string json) {
  const proto::Rpc& method = **std::ranges::find(proto::AllRpcs(), rpc, &proto::Rpc::name);
  const std::unique_ptr<Message> request(proto::PrototypeOf(*method.input_type()).New());
  const std::unique_ptr<Message> response(proto::PrototypeOf(*method.output_type()).New());
  if (json == "-") json.assign(std::istreambuf_iterator<char>(std::cin), {});
  RETURN_IF_ERROR(proto::ParseJson(json, *request));
  RETURN_IF_ERROR(Client(target).Call(*request, *response));
  return PrintJson(*response);
}

}  // namespace

void AddCall(Command& program) {
  Command& command = program.AddSubcommand("call", "Call any unary RPC with JSON");
  const Target& target = AddClientFlags(command);
  auto& rpc = command.NewOptions<std::string>();
  auto& json = command.NewOptions<std::string>("{}");
  command.app()
      .add_option("RPC", rpc, "Its short name")
      ->required()
      ->check(CLI::IsMember(UnaryRpcNames()));
  command.app().add_option("JSON", json, "The request; - is standard input");
  command.OnRun([&] { return Call(target, rpc, json); });
}

}  // namespace factord::cli
