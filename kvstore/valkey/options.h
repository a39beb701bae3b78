// The settings of the Valkey client.

#ifndef FACTORD_KVSTORE_VALKEY_OPTIONS_H_
#define FACTORD_KVSTORE_VALKEY_OPTIONS_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

namespace factord::kvstore {

// Paths of PEM files. Each may be empty.
struct TlsFiles {
  std::string authorities;  // Who has signed the servers' certificates; by default, the system's.
  std::string certificate;  // For servers that ask a client for one.
  std::string key;
};

struct ValkeyOptions {
  // Parses valkey[s]://[USER@]HOST[:PORT][,HOST[:PORT]...][/NAME]. No error repeats a password.
  static absl::StatusOr<ValkeyOptions> Parse(std::string_view url);

  std::vector<std::string> seeds;  // As HOST:PORT, where an IPv6 host has no brackets.
  std::string user;
  std::string name = "default";  // Sets apart the deployments that share a Valkey.
  std::string password_file;     // Read for each new connection.
  int min_replicas = 0;          // So many must confirm a write, even if fewer are up.

  bool tls = false;
  TlsFiles tls_files;
  // Each accepts a way to lose acknowledged writes.
  bool allow_no_aof = false;      // Writes to a primary that has no append-only file.
  bool allow_no_replica = false;  // Writes to a primary whose replicas are all down.
};

// Returns the HOST of HOST:PORT.
inline std::string HostOf(const std::string& address) {
  return address.substr(0, address.rfind(':'));
}

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_OPTIONS_H_
