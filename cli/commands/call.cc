#include <algorithm>
#include <iostream>
#include <iterator>

#include "cli/client/client.h"
#include "cli/commands/commands.h"
#include "cli/io/output.h"
#include "proto/json.h"
#include "proto/rpcs.h"
#include "status/errors.h"

namespace factord::cli {

std::vector<std::string> UnaryRpcNames() {
  std::vector<std::string> names;
  for (const proto::Rpc* rpc : proto::AllRpcs()) {
    if (!rpc->client_streaming() && !rpc->server_streaming()) names.emplace_back(rpc->name());
  }
  return names;
}

absl::Status Call(const Target& target, const std::string& rpc, std::string json) {
  const proto::Rpc& method = **std::ranges::find(proto::AllRpcs(), rpc, &proto::Rpc::name);
  const std::unique_ptr<Message> request(proto::PrototypeOf(*method.input_type()).New());
  const std::unique_ptr<Message> response(proto::PrototypeOf(*method.output_type()).New());
  if (json == "-") json.assign(std::istreambuf_iterator<char>(std::cin), {});
  RETURN_IF_ERROR(proto::ParseJson(json, *request));
  RETURN_IF_ERROR(Client(target).Call(*request, *response));
  return PrintJson(*response);
}

}  // namespace factord::cli
