// The server's TLS configuration.

#ifndef FACTORD_SERVICE_ACCESS_TLS_H_
#define FACTORD_SERVICE_ACCESS_TLS_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

struct ssl_ctx_st;

namespace factord::service {

// Paths of PEM files.
struct TlsOptions {
  std::string certificate;
  std::string key;
  std::string client_ca;  // Optional. Clients then need a certificate that it has signed.
  std::string peer_ca;    // Optional. It has signed the certificates of a cluster's nodes.
};

// Holds the server's certificate and key for both transports. Thread-safe, except for Load.
class Tls {
 public:
  explicit Tls(TlsOptions options) : options_(std::move(options)) {}

  // Reads the files, or reloads them. After an error the old contents stay in use.
  absl::Status Load();

  bool is_mutual() const { return !options_.client_ca.empty(); }

  // Returns the OpenSSL context for a new connection. It verifies a client's certificate but does
  // not require one.
  std::shared_ptr<ssl_ctx_st> context() const;
  std::chrono::sys_seconds expiry() const;

  // The credentials for calling another node of a cluster. That node's certificate must be valid
  // for `name`, the first name in this node's.
  struct AsClient {
    std::string chain;
    std::string key;
    std::string authorities;
    std::string name;
  };
  AsClient as_client() const;

  // These return the paths of copies of what Load has accepted. gRPC reloads a certificate only
  // from files, and would take up a broken one. The identity has both the key and the certificate.
  std::string identity_path() const { return identity_.path(); }
  std::string client_ca_path() const { return client_ca_.path(); }

 private:
  // A file in memory, whose contents are replaced atomically.
  class Copy {
   public:
    Copy() = default;
    ~Copy();
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;

    std::string path() const;
    absl::Status Set(const std::string& text);

   private:
    int descriptor_ = -1;
  };

  const TlsOptions options_;
  std::string loaded_;  // A digest of the files.
  Copy identity_;
  Copy client_ca_;

  mutable std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> context_;  // Guarded by mutex_.
  AsClient as_client_;                   // Guarded by mutex_.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_ACCESS_TLS_H_
