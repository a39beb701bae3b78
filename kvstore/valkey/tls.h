#ifndef FACTORD_KVSTORE_VALKEY_TLS_H_
#define FACTORD_KVSTORE_VALKEY_TLS_H_

#include <absl/status/statusor.h>
#include <openssl/types.h>

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "kvstore/valkey/options.h"

namespace factord::kvstore {

// The client's side of TLS to Valkey. It reads its files again when they change.
//
// Thread-safe.
class TlsClient {
 public:
  explicit TlsClient(const ValkeyOptions& options) : options_(options) {}

  // Returns a filter, which the caller owns, to put before the socket to `address`.
  absl::StatusOr<BIO*> NewFilter(const std::string& address);

  // Fails unless the handshake has found a certificate that is trusted, and is for the server's
  // host or for one in the URL. A cluster may name its servers by addresses that it has none for.
  absl::Status CheckServer(BIO* filter, const std::string& address) const;

 private:
  using Times = std::array<std::filesystem::file_time_type, 3>;

  absl::Status LoadFiles();

  const ValkeyOptions& options_;

  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<SSL_CTX> context_;
  Times loaded_times_{};
};

// Returns the cause of this thread's last failure in OpenSSL, or an empty string, and forgets it.
std::string TakeTlsError();

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_TLS_H_
