// The API's RPCs and their paths, which the server and its clients share.

#ifndef FACTORD_PROTO_RPCS_H_
#define FACTORD_PROTO_RPCS_H_

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <string>
#include <vector>

namespace factord::proto {

inline constexpr int kMaxMessageBytes = 64 << 20;

using Rpc = google::protobuf::MethodDescriptor;

// Returns the RPCs of every service of the API.
const std::vector<const Rpc*>& AllRpcs();

// Returns the RPC that takes this type of request. There must be one.
const Rpc& RpcTaking(const google::protobuf::Descriptor& request);

// Returns the path that both gRPC and HTTP use, such as "/factord.v1.ModelService/Score".
std::string PathOf(const Rpc& rpc);

const google::protobuf::Message& PrototypeOf(const google::protobuf::Descriptor& type);

}  // namespace factord::proto

#endif  // FACTORD_PROTO_RPCS_H_
