// The description of an RPC: who may call it, where it runs, and its handler.

#ifndef FACTORD_SERVICE_RPC_METHOD_H_
#define FACTORD_SERVICE_RPC_METHOD_H_

#include <functional>
#include <memory>
#include <string>

#include "proto/rpcs.h"
#include "service/base/pools.h"
#include "service/base/role.h"
#include "service/rpc/call.h"

namespace factord::service {

// The node of a cluster that answers a call.
enum class Site {
  kAny,     // The node that was asked, from the state that it has.
  kFresh,   // The node that was asked, once it has caught up with Valkey.
  kWriter,  // The node that writes the model.
};

// One RPC, as every transport serves it.
struct Method {
  const proto::Rpc* rpc = nullptr;
  std::string path;
  const Message* request = nullptr;  // Prototypes.
  const Message* response = nullptr;
  Role role = Role::kAdmin;  // With kNone it answers even a server that is not ready.
  Pool pool = Pool::kInline;
  Site site = Site::kAny;
  bool waits = false;  // Its handler may end the call later, from a write turn.

  // Returns the model in whose lane the call queues. It is set only if the call may wait long for
  // that model.
  std::function<std::string(const Message&)> lane;

  // Estimates the bytes that the handler takes. It is set only if they far exceed the parsed
  // request.
  std::function<size_t(const Message&)> estimate_bytes;

  // Exactly one is set: for a unary RPC, a client stream or a server stream.
  std::function<void(const Context&, const Message&, Message&, PendingCall)> handle;
  std::function<std::unique_ptr<Upload>(const Context&)> open_upload;
  std::function<std::unique_ptr<Download>(const Context&, const Message&)> open_download;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_METHOD_H_
