#ifndef FACTORD_SERVICE_GRPC_GATE_H_
#define FACTORD_SERVICE_GRPC_GATE_H_

#include <grpcpp/resource_quota.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "service/base/connection_limit.h"
#include "service/base/listener.h"
#include "service/grpc/connection.h"
#include "service/metrics/metrics.h"

namespace factord::service {

// Accepts connections on gRPC's behalf and monitors them, on a thread of its own. gRPC's listener
// does not limit them, and stops for good if the process once runs out of descriptors.
class GrpcGate {
 public:
  GrpcGate(RequestBudget& budget, Metrics& metrics, bool tls);
  ~GrpcGate() { Close(); }  // NOLINT(bugprone-exception-escape)

  // Returns the quota for gRPC's own buffers. Past it gRPC ends calls at random, so it is only a
  // backstop for what the connections' claims miss, such as bytes that follow a call's one message.
  const grpc::ResourceQuota& quota() const { return quota_; }

  // Takes the descriptors of the listening socket and of a new connection, and owns the second.
  using HandOver = std::function<void(int listener, int connection)>;

  // Starts to listen, and returns the port that was bound.
  absl::StatusOr<uint16_t> Open(const Address& address, HandOver hand_over);
  void Close();

  // Counts a new call on the connection from `peer`, and returns that connection. Thread-safe.
  std::shared_ptr<GrpcConnection> BeginCall(const std::string& peer);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::string peer;
    std::shared_ptr<GrpcConnection> connection;
  };

  void Admit(Listener::Socket socket);
  void Forget(int descriptor);
  void ForgetClosed();
  void CloseIdle(size_t count);
  void Sweep();

  RequestBudget& budget_;
  Metrics& metrics_;
  grpc::ResourceQuota quota_;
  ConnectionLimit limit_;
  HandOver hand_over_;
  std::map<int, Entry> by_descriptor_;  // Some may have been closed since `pruned_`.
  Clock::time_point pruned_;

  std::mutex mutex_;  // Guards these two.
  std::unordered_map<std::string, std::shared_ptr<GrpcConnection>> by_peer_;
  std::vector<std::shared_ptr<GrpcConnection>> with_calls_;

  boost::asio::io_context io_{1};
  boost::asio::steady_timer timer_{io_};
  Listener listener_{io_, std::bind_front(&GrpcGate::Admit, this)};
  std::thread thread_;
};

// Converts a caller's address from gRPC's form, such as "ipv6:%5B::1%5D:50000", to BeginCall's.
std::string PeerFromUri(const std::string& uri);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_GATE_H_
