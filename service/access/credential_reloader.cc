#include "service/access/credential_reloader.h"

#include <spdlog/spdlog.h>

#include "status/errors.h"

namespace factord::service {

CredentialReloader::CredentialReloader(AccessOptions access, const TlsOptions& tls,
                                       Metrics& metrics)
    : metrics_(metrics), has_tokens_(!access.tokens.empty()), access_(std::move(access)) {
  if (!tls.certificate.empty()) tls_.emplace(tls);
}

absl::Status CredentialReloader::Start() {
  if (!has_tokens_ && !tls_) return absl::OkStatus();
  RETURN_IF_ERROR(Load());
  started_ = true;
  ticker_.emplace(std::chrono::seconds(1), [this] { Load().IgnoreError(); });
  return absl::OkStatus();
}

absl::Status CredentialReloader::Load() {
  absl::Status status = access_.Load();
  if (has_tokens_) Report("tokens", status);
  if (!tls_) return status;
  const absl::Status loaded = tls_->Load();
  Report("tls", loaded);
  if (loaded.ok()) metrics_.SetCertificateExpiry(tls_->expiry());
  status.Update(loaded);
  return status;
}

void CredentialReloader::Report(const std::string& files, const absl::Status& status) {
  metrics_.SetReloadFailing(files, !status.ok());
  if (std::exchange(reported_[files], status) == status || status.ok() || !started_) return;
  spdlog::warn("reloading {}: {}", files, MessageOf(status));
}

}  // namespace factord::service
