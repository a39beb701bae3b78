// A client's bearer token and TLS settings.

#ifndef FACTORD_CLI_CLIENT_CREDENTIALS_H_
#define FACTORD_CLI_CLIENT_CREDENTIALS_H_

#include <absl/status/statusor.h>

#include <string>

namespace factord::cli {

// The credentials as flags and variables give them. All may be empty.
struct CredentialOptions {
  std::string token;
  std::string token_file;  // Overrides `token`.
  bool tls = false;        // Any of the rest implies it.
  std::string ca;          // Paths of PEM files.
  std::string certificate;
  std::string key;
  std::string server_name;
};

// How a client proves who it is, and whom it trusts.
struct Credentials {
  static absl::StatusOr<Credentials> Load(const CredentialOptions& options);

  std::string token;
  bool tls = false;
  std::string ca;  // In PEM form. By default, the system's authorities.
  std::string certificate;
  std::string key;
  std::string server_name;  // That the server's certificate has, if not that of its address.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_CLIENT_CREDENTIALS_H_
