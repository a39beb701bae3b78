// One function for each command. main.cc fills their arguments from the flags.

#ifndef FACTORD_CLI_COMMANDS_COMMANDS_H_
#define FACTORD_CLI_COMMANDS_COMMANDS_H_

#include <absl/status/status.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/credentials.h"
#include "cli/read/read_options.h"
#include "factord/v1/model.pb.h"

namespace factord::cli {

struct ServeOptions {
  std::string listen = "127.0.0.1:7070";
  std::string http = "127.0.0.1:7071";
  std::string data = "factord-data";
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

// What most commands take.
struct Target {
  std::string server = "127.0.0.1:7070";
  std::string model;
  uint64_t min_version = 0;  // Only for `score`, `recommend` and `similar`.
  bool exact_ids = false;    // For those and `forget`.
  bool json = false;
  int retry_seconds = 20;  // How long a server that has gone away is waited for.
  Credentials credentials;
};

// A spec from a JSON file, if there is a path, with the fields that flags have set over it.
struct SpecOptions {
  std::string path;
  v1::ModelSpec flags;
};

struct FitOptions {
  bool replace = false;
  bool force = false;
  bool detach = false;  // Prints the job once it has begun.
};

// What `recommend` and `similar` ask for.
struct ListOptions {
  std::vector<std::string> subjects;  // Users, or items.
  int k = 10;
  std::vector<std::string> candidates;
  std::vector<std::string> exclude;
  std::vector<std::string> require_tags;
  std::vector<std::string> exclude_tags;

  // Only for `recommend`.
  std::vector<std::string> recent;
  bool include_seen = false;
};

enum class Format { kCheckpoint, kSafetensors, kParams };

// In both, a `path` of "-" is a standard stream.
struct ExportOptions {
  std::string path;
  std::optional<Format> format;  // By default, as the path ends.
  std::string checkpoint;        // By default, the model as it is now.
};
struct ImportOptions {
  std::string path;
  std::optional<Format> format;  // By default, as the file begins.
  SpecOptions spec;
  std::map<std::string, std::string> tables;  // By tensor.
  bool with_forgotten = false;
};

struct RestoreOptions {
  std::string into;
  bool in_place = false;
  bool with_forgotten = false;
};

// Runs until SIGTERM, SIGINT or SIGHUP. An error with no message is in its log already.
absl::Status Serve(const ServeOptions& options);

// With no path in `file`, refits from the model's history.
absl::Status Fit(const Target& target, const ReadOptions& file, const SpecOptions& spec,
                 const FitOptions& options);

absl::Status Train(const Target& target, const ReadOptions& file, size_t batch_size);
absl::Status Score(const Target& target, const std::string& user,
                   const std::vector<std::string>& items);
absl::Status Evaluate(const Target& target, const ReadOptions& file);
absl::Status Recommend(const Target& target, const ListOptions& options);
absl::Status Similar(const Target& target, const ListOptions& options);
absl::Status Items(const Target& target, const ReadOptions& file);
absl::Status Forget(const Target& target, const std::vector<std::string>& users,
                    const std::vector<std::string>& items);
absl::Status Inspect(const ReadOptions& file, bool json);

absl::Status Create(const Target& target, const SpecOptions& spec);

// All of them, or the target's in detail.
absl::Status Models(const Target& target);

// Parts of that output.
std::string SettingsOf(const v1::Als& als);
std::vector<std::string> OutliersLine(uint64_t labels);
std::string KindOf(const v1::ModelSpec& spec);
void PrintTablesOf(const v1::Model& model);

absl::Status SaveCheckpoint(const Target& target, const std::string& name);
absl::Status ListCheckpoints(const Target& target);
absl::Status RestoreCheckpoint(const Target& target, const std::string& name,
                               const RestoreOptions& options,
                               const std::optional<v1::Placement>& placement);
absl::Status DeleteCheckpoint(const Target& target, const std::string& name);

absl::Status Export(const Target& target, const ExportOptions& options);
absl::Status Import(const Target& target, const ImportOptions& options);

// Checks the devices and the data directory, unless `data` is empty or is an absent default.
// Fails if anything is wrong. With `cut_log`, it cuts that model's log instead.
absl::Status Doctor(const std::string& data, const std::string& cut_log, bool json);

// `rpc` is one of UnaryRpcNames(). A `json` of "-" is read from standard input.
absl::Status Call(const Target& target, const std::string& rpc, std::string json);
std::vector<std::string> UnaryRpcNames();

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_COMMANDS_H_
