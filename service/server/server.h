// The server and its options.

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
#include "service/access/credential_reloader.h"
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
  kvstore::TlsFiles tls_files;
  int min_replicas = 0;
  bool allow_no_aof = false;
  bool allow_no_replica = false;
  kvstore::cluster::NodeSettings node;  // If it has no address, the server finds one.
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
  // Starts a server, and returns once it is ready. While its models load, probes report it as not
  // ready.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Does not flush the models. Unless Stop was called, the next start recovers as after a crash.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string grpc_address() const { return grpc_->address().ToString(); }
  std::string http_address() const { return http_->address().ToString(); }

  // Reports the server as not ready but keeps answering, so that load balancers have time to
  // notice.
  void Drain() { dispatcher_.Drain(); }

  // Stops being ready, finishes the calls in flight, releases waiting rounds, cancels fits, and
  // flushes the models.
  absl::Status Stop();

 private:
  // The parts that must exist before the data directory is opened.
  struct Base {
    explicit Base(const ServerOptions& options);

    absl::Status Connect(const ServerOptions& options);

    Metrics metrics{Methods()};
    const std::unique_ptr<kvstore::FileSystem> files;
    CredentialReloader credentials;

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
  bool ready_ = false;  // The value last passed to grpc_->SetReady.
  std::optional<Heartbeat> heartbeat_;
  std::optional<Ticker> ticker_;
  std::unique_ptr<Transport> http_;
  std::unique_ptr<Transport> grpc_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_SERVER_SERVER_H_
