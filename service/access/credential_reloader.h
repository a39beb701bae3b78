#ifndef FACTORD_SERVICE_ACCESS_CREDENTIAL_RELOADER_H_
#define FACTORD_SERVICE_ACCESS_CREDENTIAL_RELOADER_H_

#include <absl/status/status.h>

#include <map>
#include <optional>
#include <string>

#include "service/access/access.h"
#include "service/access/tls.h"
#include "service/base/ticker.h"
#include "service/metrics/metrics.h"

namespace factord::service {

// Owns the server's tokens and certificate, and reloads them when their files change.
class CredentialReloader {
 public:
  CredentialReloader(AccessOptions access, const TlsOptions& tls, Metrics& metrics);

  // Loads the files, and fails if anything is wrong with them. From then on they are read every
  // second, and a fault only logs a warning.
  absl::Status Start();

  const Access& access() const { return access_; }
  const Tls* tls() const { return tls_ ? &*tls_ : nullptr; }

 private:
  absl::Status Load();
  void Report(const std::string& files, const absl::Status& status);

  Metrics& metrics_;
  const bool has_tokens_;
  Access access_;
  std::optional<Tls> tls_;
  std::map<std::string, absl::Status> reported_;  // By kind of files.
  bool started_ = false;
  std::optional<Ticker> ticker_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_ACCESS_CREDENTIAL_RELOADER_H_
