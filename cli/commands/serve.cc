#include <absl/synchronization/mutex.h>
#include <malloc.h>
#include <semaphore.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "cli/commands/commands.h"
#include "service/base/logs.h"
#include "service/base/resources.h"
#include "service/server/server.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

sem_t stop_requests;

// With a handler, since masking would miss the threads that OpenBLAS starts before main.
void CatchStopSignals() {
  sem_init(&stop_requests, /*pshared=*/0, /*value=*/0);
  const auto request_stop = [](int /*signal*/) { sem_post(&stop_requests); };
  std::signal(SIGTERM, request_stop);
  std::signal(SIGINT, request_stop);
  // A closed terminal stops the server cleanly too, except under nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, request_stop);
}

void TuneProcess([[maybe_unused]] size_t max_memory) {
  // These are better as errors of the call that meets them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  // Each model keeps its log open.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef __GLIBC__
  // A batch's buffers are reused rather than mapped anew for each request. Each thread's heap
  // may keep the second amount, whatever is trimmed, so that is less on a small server.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD,
          static_cast<int>(std::clamp<size_t>(max_memory / 256, 2 << 20, 32 << 20)));
#endif
  // Debian's Abseil would track the order of all of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

engine::StorageSettings StorageOf(const ServeOptions& options) {
  engine::StorageSettings storage{.durability = options.durability};
  // The rest is for requests in flight, and for the program itself.
  storage.max_memory = options.max_memory.value_or(service::AvailableMemory() / 4 * 3);
  storage.checkpoint_after = options.checkpoint_after.value_or(storage.checkpoint_after);
  storage.keep_checkpoints = options.keep_checkpoints.value_or(storage.keep_checkpoints);
  return storage;
}

service::ServerOptions ServerOptionsOf(const ServeOptions& options) {
  service::AccessOptions access{options.tokens, options.allow_anonymous, options.allowed_hosts};
  access.hosts.push_back(options.http.substr(0, options.http.rfind(':')));
  return {options.listen,
          options.http,
          options.data,
          options.threads,
          StorageOf(options),
          options.mergers,
          std::move(access),
          {options.tls_certificate, options.tls_key, options.tls_client_ca, options.tls_peer_ca},
          {options.store,
           options.store_password_file,
           options.store_min_replicas,
           options.store_allow_no_aof,
           options.store_allow_no_replica,
           {options.advertise, std::chrono::seconds(options.store_lease),
            std::chrono::seconds(options.store_max_lag)}}};
}

absl::Status ServeUntilStopped(const ServeOptions& options, bool json) {
  ASSIGN_OR_RETURN(const auto server, service::Server::Start(ServerOptionsOf(options)));
  if (options.durability == v1::DURABILITY_NONE) {
    spdlog::warn("--durability is none, so a crash loses what no checkpoint holds");
  }
  service::Announce(json, fmt::format("factord is ready: gRPC on {}, HTTP on {}",
                                      server->grpc_address(), server->http_address()));

  while (sem_wait(&stop_requests) != 0) {
  }
  // A stream of them would keep restarting the timed waits in gRPC's shutdown.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, SIG_IGN);
  spdlog::info("stopping");
  server->Drain();
  std::this_thread::sleep_for(std::chrono::seconds(options.drain));
  RETURN_IF_ERROR(server->Stop());
  spdlog::info(options.store.empty() ? "all models are saved" : "this node has left the cluster");
  return absl::OkStatus();
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  CatchStopSignals();
  TuneProcess(StorageOf(options).max_memory);
  const bool json = options.log_format == "json";
  service::OpenLog(json, options.log_level);
  absl::Status status = ServeUntilStopped(options, json);
  if (status.ok() || !json) return status;
  spdlog::error("{}", MessageOf(status));
  return {status.code(), ""};
}

}  // namespace factord::cli
