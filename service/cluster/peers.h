// The gRPC client that forwards calls to the other nodes of a cluster.

#ifndef FACTORD_SERVICE_CLUSTER_PEERS_H_
#define FACTORD_SERVICE_CLUSTER_PEERS_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "service/access/tls.h"
#include "service/handlers/methods.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace factord::service {

inline constexpr const char* kForwardedHeader = "factord-forwarded";

// Calls other nodes with the original caller's credentials.
//
// Thread-safe.
class Peers {
 public:
  struct CallOptions {
    std::string address;
    std::string authorization;

    // Tick polls this until the call ends. An error cancels the call, which may have been applied.
    std::function<absl::Status()> check;
  };

  // `tls` is null for plain connections.
  explicit Peers(const Tls* tls) : tls_(tls) {}

  // Starts a unary call. The messages must live until `done`, which runs on a gRPC thread.
  void Call(CallOptions options, const Method& method, const Message& request, Message& response,
            std::function<void(const absl::Status&)> done);

  // Starts a client stream. The methods of the result block.
  std::unique_ptr<Upload> OpenUpload(CallOptions options, const Method& method);

  // Cancels the calls whose check fails, and closes idle connections. One thread calls it often.
  void Tick();

 private:
  struct ActiveCall;
  class RemoteUpload;

  struct Connection {
    std::shared_ptr<grpc::Channel> channel;
    std::chrono::steady_clock::time_point last_used;
  };

  std::shared_ptr<grpc::Channel> Dial(const std::string& address) const;
  std::shared_ptr<ActiveCall> Begin(CallOptions options);
  absl::Status End(const std::shared_ptr<ActiveCall>& call, const absl::Status& status);

  const Tls* const tls_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Connection> connections_;
  std::set<std::shared_ptr<ActiveCall>> calls_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_PEERS_H_
