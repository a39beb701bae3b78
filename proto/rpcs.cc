#include "proto/rpcs.h"

#include <algorithm>

#include "factord/v1/checkpoint_service.pb.h"
#include "factord/v1/kv_store_service.pb.h"
#include "factord/v1/model_service.pb.h"
#include "factord/v1/tabular_service.pb.h"

namespace factord::proto {
namespace {

// Returns the RPCs of the one service in the file that declares `message`.
std::vector<const Rpc*> RpcsBeside(const google::protobuf::Descriptor& message) {
  const google::protobuf::ServiceDescriptor& service = *message.file()->service(0);
  std::vector<const Rpc*> rpcs(service.method_count());
  for (int i = 0; i < service.method_count(); ++i) rpcs[i] = service.method(i);
  return rpcs;
}

}  // namespace

const std::vector<const Rpc*>& AllRpcs() {
  static const std::vector<const Rpc*> all = [] {
    std::vector<const Rpc*> rpcs;
    for (const auto* message :
         {v1::ScoreRequest::descriptor(), v1::PullRequest::descriptor(),
          v1::SaveCheckpointRequest::descriptor(), v1::ChooseColumnsRequest::descriptor()}) {
      std::ranges::copy(RpcsBeside(*message), std::back_inserter(rpcs));
    }
    return rpcs;
  }();
  return all;
}

const Rpc& RpcTaking(const google::protobuf::Descriptor& request) {
  const std::vector<const Rpc*> rpcs = RpcsBeside(request);
  return **std::ranges::find(rpcs, &request, &Rpc::input_type);
}

std::string PathOf(const Rpc& rpc) {
  return "/" + std::string(rpc.service()->full_name()) + "/" + std::string(rpc.name());
}

const google::protobuf::Message& PrototypeOf(const google::protobuf::Descriptor& type) {
  return *google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type);
}

}  // namespace factord::proto
