#include "service/server/server.h"

#include <spdlog/spdlog.h>

#include "engine/catalog/embedded_backend.h"
#include "engine/device/fallback.h"
#include "kvstore/base/parallel.h"
#include "kvstore/cluster/node.h"
#include "kvstore/cluster/shared_files.h"
#include "kvstore/update/merger.h"
#include "service/base/listener.h"
#include "service/base/resources.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

int ThreadsOf(const ServerOptions& options) {
  return options.threads > 0 ? options.threads : AvailableCores();
}

// Returns the size of the compute pool. It is larger in a cluster, where most of its threads wait
// for Valkey.
int ComputeThreadsOf(const ServerOptions& options) {
  return options.cluster.url.empty() ? ThreadsOf(options) : 2 * ThreadsOf(options) + 8;
}

void LogWarning(const std::string& text) { spdlog::warn("{}", text); }

absl::Status CheckExposure(const ServerOptions& options, const Address& grpc, const Address& http) {
  if (options.access.allow_anonymous && !options.access.tokens.empty()) {
    return InvalidArgument("give --tokens or --allow-anonymous, and not both");
  }
  ASSIGN_OR_RETURN(const bool grpc_is_local, IsLoopback(grpc));
  ASSIGN_OR_RETURN(const bool http_is_local, IsLoopback(http));
  if (grpc_is_local && http_is_local) return absl::OkStatus();
  const std::string place = Printable((grpc_is_local ? http : grpc).ToString());
  if (options.access.allow_anonymous) {
    spdlog::warn("anyone who can reach {} may read, change and delete every model", place);
  } else if (options.access.tokens.empty()) {
    return FailedPrecondition(
        "anyone who can reach {} could read, change and delete every model; give --tokens DIR, or "
        "--allow-anonymous",
        place);
  } else if (options.tls.certificate.empty()) {
    spdlog::warn("without --tls-cert, tokens cross the network to {} in the clear", place);
  }
  return absl::OkStatus();
}

void ReportJob(Metrics& metrics, const v1::Job& job) {
  metrics.CountJob(job);
  const std::string subject =
      fmt::format("the {} of model {}, job {},", job.automatic() ? "refit" : "fit",
                  Quoted(job.model()), job.id());
  if (job.state() == v1::JOB_STATE_FAILED)
    return spdlog::warn("{} failed: {}", subject, job.error());
  if (job.state() == v1::JOB_STATE_CANCELLED) return spdlog::info("{} was cancelled", subject);
  spdlog::info("{} published version {}", subject, job.version());
}

}  // namespace

Server::Base::Base(const ServerOptions& options)
    : files(kvstore::TimedFileSystem(std::bind_front(&Metrics::CountSync, &metrics))),
      credentials(options.access, options.tls, metrics) {}

absl::Status Server::Base::Connect(const ServerOptions& options) {
  ASSIGN_OR_RETURN(kvstore::ValkeyOptions wanted,
                   Within("--store", kvstore::ValkeyOptions::Parse(options.cluster.url)));
  wanted.password_file = options.cluster.password_file;
  wanted.tls_files = options.cluster.tls_files;
  if (!wanted.tls && !(wanted.tls_files.authorities.empty() && wanted.tls_files.key.empty()))
    return InvalidArgument("--store-ca and --store-cert need TLS; begin --store with valkeys://");
  wanted.min_replicas = options.cluster.min_replicas;
  wanted.allow_no_aof = options.cluster.allow_no_aof;
  wanted.allow_no_replica = options.cluster.allow_no_replica;
  ASSIGN_OR_RETURN(valkey, kvstore::Valkey::Connect(std::move(wanted)));
  shared_files = kvstore::cluster::SharedFiles(
      *files, kvstore::DataDirectory::CheckpointsIn(options.data_directory), *valkey);
  return absl::OkStatus();
}

Server::Server(std::unique_ptr<Base> base, kvstore::DataDirectory directory,
               const ServerOptions& options)
    : base_(std::move(base)),
      pools_(ComputeThreadsOf(options)),
      catalog_(std::move(directory), options.storage,
               {.run_write = std::bind_front(&Pools::Run, &pools_, Pool::kCompute),
                .run_upkeep = std::bind_front(&Pools::Post, &pools_, Pool::kUpkeep),
                .warn = LogWarning},
               MakeBackend(options)),
      jobs_(catalog_, std::bind_front(ReportJob, std::ref(base_->metrics))),
      router_(cluster_ == nullptr
                  ? nullptr
                  : std::make_unique<Router>(catalog_, *cluster_, jobs_, base_->credentials.tls())),
      budget_(catalog_.memory(), /*borrows=*/router_ == nullptr),
      dispatcher_(catalog_, jobs_, base_->credentials.access(), pools_, budget_, base_->metrics,
                  router_.get()) {}

std::unique_ptr<engine::Backend> Server::MakeBackend(const ServerOptions& options) {
  if (base_->valkey == nullptr) return std::make_unique<engine::EmbeddedBackend>();
  auto backend = std::make_unique<engine::ClusterBackend>(*base_->valkey, options.cluster.node);
  cluster_ = backend.get();
  return backend;
}

absl::Status Server::Advertise(const ClusterOptions& options) {
  Address address = grpc_->address();
  if (!options.node.address.empty()) {
    ASSIGN_OR_RETURN(address, Within("--advertise", Address::Parse(options.node.address)));
  } else if (address.host == "0.0.0.0" || address.host == "::") {
    ASSIGN_OR_RETURN(address.host, base_->valkey->FindLocalHost());
  }
  cluster_->node().Advertise(address.ToString());
  spdlog::info("the models are in {}, and other nodes reach this one at {}", Printable(options.url),
               Printable(address.ToString()));
  return absl::OkStatus();
}

void Server::Tick() {
  catalog_.Tick();
  budget_.Tick();
  jobs_.Tick(std::chrono::steady_clock::now());
  const bool ready = dispatcher_.CheckReady().ok();
  if (std::exchange(ready_, ready) != ready) grpc_->SetReady(ready);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ASSIGN_OR_RETURN(const Address grpc, Address::Parse(options.grpc_address));
  ASSIGN_OR_RETURN(const Address http, Address::Parse(options.http_address));
  RETURN_IF_ERROR(CheckExposure(options, grpc, http));
  auto base = std::make_unique<Base>(options);
  RETURN_IF_ERROR(base->credentials.Start());
  const Tls* const tls = base->credentials.tls();
  for (const std::string& path : options.mergers) {
    ASSIGN_OR_RETURN(const std::string name, kvstore::LoadMerger(path));
    spdlog::info("loaded the merger {}", name);
  }
  kvstore::SetThreadCount(ThreadsOf(options));
  engine::WarnOfCpuFallbacks(LogWarning);
  const bool clustered = !options.cluster.url.empty();
  if (clustered) RETURN_IF_ERROR(base->Connect(options));
  ASSIGN_OR_RETURN(auto directory,
                   kvstore::DataDirectory::Open(clustered ? *base->shared_files : *base->files,
                                                options.data_directory));
  std::unique_ptr<Server> server(new Server(std::move(base), std::move(directory), options));

  ASSIGN_OR_RETURN(server->http_, ServeHttp(http, tls, server->dispatcher_));
  ASSIGN_OR_RETURN(server->grpc_, ServeGrpc(grpc, tls, server->dispatcher_));
  if (clustered) RETURN_IF_ERROR(server->Advertise(options.cluster));
  RETURN_IF_ERROR(server->catalog_.Load());
  if (clustered) server->heartbeat_.emplace(*server->cluster_, *server->router_);
  server->dispatcher_.Open();
  server->Tick();
  server->ticker_.emplace(std::chrono::milliseconds(25),
                          std::bind_front(&Server::Tick, server.get()));
  return server;
}

Server::~Server() {
  StopWork();
  http_.reset();
  pools_.Join();
}

void Server::StopWork() {
  if (grpc_ != nullptr) grpc_->SetReady(false);
  if (router_ != nullptr) router_->Stop(kStopGrace);
  dispatcher_.Close();
  ticker_.reset();  // It must outlast Close, since its ticks end the calls that wait in rounds.
  jobs_.Stop();
  if (heartbeat_) router_->board().Post().IgnoreError();
  grpc_.reset();
  heartbeat_.reset();
}

absl::Status Server::Stop() {
  StopWork();
  return catalog_.Close();  // HTTP still answers, so that probes see a live server.
}

}  // namespace factord::service
