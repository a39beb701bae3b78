#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/synchronization/mutex.h>
#include <malloc.h>
#include <semaphore.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <tuple>

#include "cli/commands/command.h"
#include "service/base/logs.h"
#include "service/base/resources.h"
#include "service/server/server.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

struct ServeOptions {
  std::string listen = "127.0.0.1:7070";
  std::string http = "127.0.0.1:7071";
  std::string data = VariableOr("FACTORD_DATA", kDefaultDataDirectory);
  int threads = 0;
  v1::Durability durability = v1::DURABILITY_SYNC;
  std::vector<std::string> mergers;
  std::string tokens;
  bool allow_anonymous = false;
  std::vector<std::string> allowed_hosts;
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_client_ca;
  std::string tls_peer_ca;
  std::string store;
  std::string store_password_file;
  kvstore::TlsFiles store_tls;
  int store_min_replicas = 0;
  bool store_allow_no_aof = false;
  bool store_allow_no_replica = false;
  int store_lease = 5;
  int store_max_lag = 10;
  std::string advertise;
  int drain = 0;
  std::string log_format = "text";
  std::string log_level = "info";

  // Absent ones are the server's to choose.
  std::optional<uint64_t> max_memory;
  std::optional<uint64_t> checkpoint_after;
  std::optional<size_t> keep_checkpoints;
};

// Turns "1.5G", "1.5GB", "1.5Gi" or "1.5GiB" into a number of bytes, or returns an error.
std::string ParseSize(std::string& text) {
  char* unit = nullptr;
  double bytes = std::strtod(text.c_str(), &unit);
  std::string rest = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(unit));
  const size_t power = rest.empty() ? std::string::npos : std::string_view("KMGT").find(rest[0]);
  if (power != std::string::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
    rest.erase(0, rest.substr(1, 1) == "I" ? 2 : 1);
  }
  if (!(bytes >= 1 && bytes < 1e18) || !(rest.empty() || rest == "B")) {
    return Quoted(text) + " is no size, such as 512M or 8G";
  }
  text = std::to_string(static_cast<uint64_t>(bytes));
  return "";
}

std::string VariableOf(const std::string& flag) {
  return "FACTORD_" + absl::StrReplaceAll(absl::AsciiStrToUpper(flag), {{"-", "_"}});
}

template <typename Value>
CLI::Option* Flag(CLI::App& app, const std::string& name, Value& value, const char* help) {
  return app.add_option("--" + name, value, help)->envname(VariableOf(name))->capture_default_str();
}

CLI::Option* Switch(CLI::App& app, const std::string& name, bool& value, const char* help) {
  return app.add_flag("--" + name, value, help)->envname(VariableOf(name));
}

CLI::Option* ListFlag(CLI::App& app, const std::string& name, const char* type,
                      std::vector<std::string>& values, const char* help) {
  return Flag(app, name, values, help)->type_name(type)->default_str("")->delimiter(',');
}

void AddStorageFlags(CLI::App& app, ServeOptions& options) {
  app.add_option("--data", options.data, "The directory for models; also FACTORD_DATA")
      ->capture_default_str();
  const auto set_durability = [&options](const std::string& mode) {
    std::ignore =
        v1::Durability_Parse("DURABILITY_" + absl::AsciiStrToUpper(mode), &options.durability);
  };
  app.add_option_function<std::string>(
         "--durability", set_durability,
         "A write outlasts a power cut (sync), a killed process (async), or a clean stop (none)")
      ->envname(VariableOf("durability"))
      ->default_str("sync")
      ->check(CLI::IsMember({"sync", "async", "none"}));
  const CLI::Validator size(ParseSize, "");
  Flag(app, "max-memory", options.max_memory,
       "For models, such as 8G; by default 3/4 of what there is")
      ->transform(size)
      ->type_name("SIZE");
  Flag(app, "checkpoint-after", options.checkpoint_after,
       "The least size of a log that a checkpoint trims; by default 256M")
      ->transform(size)
      ->type_name("SIZE");
  Flag(app, "keep-checkpoints", options.keep_checkpoints,
       "Automatic checkpoints to keep of each model; by default 2")
      ->check(CLI::Range(1, 1000));
}

void AddAccessFlags(CLI::App& app, ServeOptions& options) {
  // An unset variable in a script must not leave a server open.
  const auto path = [&](const std::string& name, const char* type, std::string& value,
                        const char* help) {
    return Flag(app, name, value, help)->type_name(type)->check([](const std::string& text) {
      return std::string(text.empty() ? "give a path" : "");
    });
  };
  path("tokens", "DIR", options.tokens,
       "Ask for bearer tokens, from the files read, write and admin in DIR");
  Switch(app, "allow-anonymous", options.allow_anonymous, "Listen beyond loopback with no tokens");
  ListFlag(app, "allow-host", "NAME,...", options.allowed_hosts,
           "Without tokens, the names by which a browser may reach the server");
  CLI::Option* const certificate = path("tls-cert", "FILE", options.tls_certificate,
                                        "Use TLS on both ports, with this chain in PEM form");
  certificate->needs(
      path("tls-key", "FILE", options.tls_key, "The certificate's key")->needs(certificate));
  path("tls-client-ca", "FILE", options.tls_client_ca,
       "Ask clients for a certificate from these authorities")
      ->needs(certificate);
  path("tls-peer-ca", "FILE", options.tls_peer_ca,
       "With --store, who signed the nodes' certificates; by default --tls-client-ca")
      ->needs(certificate);
}

void AddClusterFlags(CLI::App& app, ServeOptions& options) {
  CLI::Option* const store =
      Flag(app, "store", options.store, "Keep the models in Valkey, as one node of a cluster")
          ->type_name("valkey[s]://HOST:PORT,...")
          ->check(
              [](const std::string& text) { return std::string(text.empty() ? "give a URL" : ""); })
          ->excludes("--durability");
  Flag(app, "store-password-file", options.store_password_file, "Holds Valkey's password")
      ->type_name("FILE")
      ->needs(store);
  const auto file = [&](const std::string& name, std::string& path, const char* help) {
    return Flag(app, name, path, help)->type_name("FILE")->needs(store);
  };
  file("store-ca", options.store_tls.authorities,
       "With valkeys://, who signed Valkey's certificates; by default, whom the system trusts");
  CLI::Option* const certificate =
      file("store-cert", options.store_tls.certificate, "A certificate to show to Valkey");
  certificate->needs(file("store-key", options.store_tls.key, "Its key")->needs(certificate));
  Flag(app, "store-min-replicas", options.store_min_replicas,
       "Refuse writes that fewer of Valkey's replicas confirm")
      ->check(CLI::Range(0, 16))
      ->needs(store);
  Switch(app, "store-allow-no-aof", options.store_allow_no_aof,
         "Write to a Valkey with no append-only file, though its restart loses the writes")
      ->needs(store);
  Switch(app, "store-allow-no-replica", options.store_allow_no_replica,
         "Write while a primary's replicas are all down, though a failover loses the writes")
      ->needs(store);
  Flag(app, "store-lease", options.store_lease,
       "Seconds after which another node takes over from a silent writer")
      ->check(CLI::Range(1, 3600))
      ->needs(store);
  Flag(app, "store-max-lag", options.store_max_lag,
       "Seconds behind Valkey after which the node is not ready")
      ->check(CLI::Range(1, 86400))
      ->needs(store);
  Flag(app, "advertise", options.advertise,
       "Where other nodes reach this one's gRPC port; by default it finds out")
      ->type_name("HOST:PORT")
      ->needs(store);
}

// Adds the flags, each with a variable: --max-memory is FACTORD_MAX_MEMORY.
void AddServeFlags(CLI::App& app, ServeOptions& options) {
  Flag(app, "listen", options.listen, "The address for gRPC; port 0 picks a free one");
  Flag(app, "http", options.http, "The address for HTTP");
  AddStorageFlags(app, options);
  AddClusterFlags(app, options);
  Flag(app, "drain", options.drain,
       "Seconds for which it still answers, though not ready, once told to stop")
      ->check(CLI::Range(0, 3600));
  Flag(app, "threads", options.threads, "Threads for computing; 0 is one for each available core")
      ->check(CLI::Range(0, 1024));
  ListFlag(app, "merger", "PATH,...", options.mergers, "Load mergers from these shared libraries");
  AddAccessFlags(app, options);
  Flag(app, "log-format", options.log_format, "One line an entry, in either form")
      ->check(CLI::IsMember({"text", "json"}));
  Flag(app, "log-level", options.log_level, "The least that is logged")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

// Fails if a variable that names tokens or TLS files is empty, as it is when a script has lost its
// value. It would count as unset, and leave the server open.
absl::Status CheckAccessVariables() {
  for (const char* flag : {"tokens", "tls-cert", "tls-key", "tls-client-ca", "store"}) {
    const char* const value = std::getenv(VariableOf(flag).c_str());
    if (value != nullptr && *value == '\0') {
      return InvalidArgument("{} is empty; give it a value, or unset it", VariableOf(flag));
    }
  }
  return absl::OkStatus();
}

sem_t stop_requests;

// Installs a handler, since masking would miss the threads that OpenBLAS starts before main.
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
           options.store_tls,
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

// Runs until SIGTERM, SIGINT or SIGHUP. An error with no message is in the log already.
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

}  // namespace

void AddServe(Command& program) {
  Command& command = program.AddSubcommand("serve", "Run a server");
  auto& options = command.NewOptions<ServeOptions>();
  AddServeFlags(command.app(), options);
  command.OnRun(CheckAccessVariables);
  command.OnRun([&] { return Serve(options); });
}

}  // namespace factord::cli
