#ifndef FACTORD_SERVICE_SERVER_SERVER_H_
#define FACTORD_SERVICE_SERVER_SERVER_H_

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/catalog/catalog.h"
#include "engine/fit/jobs.h"
#include "kvstore/valkey/valkey.h"
#include "service/access/keeper.h"
#include "service/base/pools.h"
#include "service/base/request_budget.h"
#include "service/base/ticker.h"
#include "service/cluster/heartbeat.h"
#include "service/dispatch/dispatcher.h"
#include "service/dispatch/transport.h"
#include "service/metrics/metrics.h"

namespace factord::service {

struct ClusterOptions {
  std::string url;  // Empty for the embedded store.
  std::string password_file;
  int min_replicas = 0;
  bool allow_no_aof = false;
  bool allow_no_replica = false;
  kvstore::cluster::NodeSettings node;  // With no address, one is found.
};

struct ServerOptions {
  std::string grpc_address;
  std::string http_address;
  std::string data_directory;
  int threads = 0;  // For computing; 0 means one for each available core.
  engine::StorageSettings storage;
  std::vector<std::string> mergers;  // Paths of shared libraries.
  AccessOptions access;
  TlsOptions tls;  // Empty for plain connections.
  ClusterOptions cluster;
};

// Puts the parts of a server together, and starts and stops them in order.
class Server {
 public:
  // Returns once the server is ready. While its models load, it says that it is not.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Without Stop, the next start is as after a crash.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string grpc_address() const { return grpc_->address().ToString(); }
  std::string http_address() const { return http_->address().ToString(); }

  // Stops being ready and goes on answering, so that load balancers have time to notice.
  void Drain() { dispatcher_.Drain(); }

  // Stops being ready, finishes the calls in flight, releases waiting rounds, cancels fits, and
  // flushes the models.
  absl::Status Stop();

 private:
  // What there must be before the data directory is opened.
  struct Base {
    explicit Base(const ServerOptions& options);

    absl::Status Connect(const ServerOptions& options);

    Metrics metrics{Methods()};
    const std::unique_ptr<kvstore::FileSystem> files;
    Keeper keeper;

    // Only in a cluster.
    std::unique_ptr<kvstore::Valkey> valkey;
    std::unique_ptr<kvstore::FileSystem> shared_files;
  };

  Server(std::unique_ptr<Base> base, kvstore::DataDirectory directory,
         const ServerOptions& options);

  std::unique_ptr<engine::Backend> MakeBackend(const ServerOptions& options);
  absl::Status Advertise(const ClusterOptions& options);
  void Tick();
  void StopWork();

  const std::unique_ptr<Base> base_;
  Pools pools_;
  engine::ClusterBackend* cluster_ = nullptr;  // The catalog's backend, in a cluster.
  engine::Catalog catalog_;
  engine::Jobs jobs_;
  const std::unique_ptr<Router> router_;  // Only in a cluster.
  RequestBudget budget_;
  Dispatcher dispatcher_;
  bool ready_ = false;  // As gRPC has been told.
  std::optional<Heartbeat> heartbeat_;
  std::optional<Ticker> ticker_;
  std::unique_ptr<Transport> http_;
  std::unique_ptr<Transport> grpc_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_SERVER_SERVER_H_
