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

// Which node of a cluster answers.
enum class Site {
  kAny,     // The one that is asked, from what it has.
  kFresh,   // The same, once it has caught up with Valkey.
  kWriter,  // The one that writes the model.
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

  // Set for a call that may wait long for its model. It goes in that model's lane.
  std::function<std::string(const Message&)> lane;

  // Set where the handler takes far more memory than the parsed request. Estimates those bytes.
  std::function<size_t(const Message&)> weigh;

  // Exactly one is set: for a unary RPC, a client stream or a server stream.
  std::function<void(const Context&, const Message&, Message&, PendingCall)> handle;
  std::function<std::unique_ptr<Upload>(const Context&)> open_upload;
  std::function<std::unique_ptr<Download>(const Context&, const Message&)> open_download;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_METHOD_H_
