// The routing of calls between the nodes of a cluster.

#ifndef FACTORD_SERVICE_CLUSTER_ROUTER_H_
#define FACTORD_SERVICE_CLUSTER_ROUTER_H_

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "engine/catalog/cluster_backend.h"
#include "service/cluster/job_board.h"
#include "service/cluster/peers.h"

namespace factord::service {

// Where a call came from.
struct Origin {
  std::string authorization;
  bool forwarded = false;  // A forwarded call is not forwarded again.
};

// Routes a call to the node that has to answer it. Every method except CheckLag may wait for
// Valkey.
//
// Thread-safe.
class Router {
 public:
  struct Destination {
    bool is_here() const { return address.empty(); }

    std::string model;
    std::string address;
  };

  Router(engine::Catalog& catalog, engine::ClusterBackend& cluster, engine::Jobs& jobs,
         const Tls* tls)
      : catalog_(catalog), cluster_(cluster), board_(cluster, jobs), peers_(tls) {}

  JobBoard& board() { return board_; }
  ClusterView View() const {
    return {&cluster_.node(), std::bind_front(&JobBoard::Get, &board_),
            std::bind_front(&JobBoard::List, &board_)};
  }

  // Returns UNAVAILABLE if the node is too far behind to be ready.
  absl::Status CheckLag() const;

  // Loads other nodes' changes to the request's model, or to all models if the request names none.
  absl::Status CatchUp(const Message& request);

  // Returns the node that has to answer. If that is this node, first catches up or claims the
  // model's lease, as the method requires.
  absl::StatusOr<Destination> Find(const Method& method, const Message& request,
                                   const Origin& origin);

  void Forward(const Destination& destination, const Method& method, const Origin& origin,
               const Message& request, Message& response, const PendingCall& call);

  // These wrap a local stream. An upload is routed by its first message. A download is served here,
  // once the node has caught up.
  std::unique_ptr<Upload> Route(const Method& method, const Origin& origin,
                                std::unique_ptr<Upload> local);
  std::unique_ptr<Download> Route(const Message& request, std::unique_ptr<Download> local);

  // Checks the forwarded calls. One thread calls it a few times a second.
  void Tick() { peers_.Tick(); }

  // Gives the forwarded calls `grace` to end, and cancels those that take longer.
  void Stop(std::chrono::milliseconds grace) { give_up_at_ = Clock::now() + grace; }

 private:
  using Clock = std::chrono::steady_clock;
  class RoutedUpload;

  template <typename Request>
  absl::StatusOr<std::string> ModelBehind(const Request& request);

  // Also catches up with any other model that the write reads.
  absl::StatusOr<std::string> ModelToWrite(const Message& request);
  absl::Status CheckRunning() const;

  engine::Catalog& catalog_;
  engine::ClusterBackend& cluster_;
  JobBoard board_;
  Peers peers_;
  std::atomic<Clock::time_point> give_up_at_ = Clock::time_point::max();
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_CLUSTER_ROUTER_H_
