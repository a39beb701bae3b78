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

// Makes calls to the other nodes of a cluster, in the name of their callers.
//
// Thread-safe.
class Peers {
 public:
  struct Errand {
    std::string address;
    std::string authorization;

    // An error ends the call, which may have been applied. It is not called after the end.
    std::function<absl::Status()> check;
  };

  // `tls` is null for plain connections.
  explicit Peers(const Tls* tls) : tls_(tls) {}

  // The messages must last until `done`, which runs on a thread of gRPC's.
  void Call(Errand errand, const Method& method, const Message& request, Message& response,
            std::function<void(const absl::Status&)> done);

  // Its methods block.
  std::unique_ptr<Upload> OpenUpload(Errand errand, const Method& method);

  // Ends the calls whose check fails, and closes idle connections. One thread calls it, often.
  void Tick();

 private:
  struct Flight;
  class RemoteUpload;

  struct Line {
    std::shared_ptr<grpc::Channel> channel;
    std::chrono::steady_clock::time_point used;
  };

  std::shared_ptr<grpc::Channel> Dial(const std::string& address) const;
  std::shared_ptr<Flight> Begin(Errand errand);
  absl::Status End(const std::shared_ptr<Flight>& flight, const absl::Status& status);

  const Tls* const tls_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Line> lines_;
  std::set<std::shared_ptr<Flight>> flights_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_PEERS_H_
