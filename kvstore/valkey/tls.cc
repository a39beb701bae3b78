#include "kvstore/valkey/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <system_error>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

bool IsNumeric(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

absl::Status CannotUse(std::string_view flag, const std::string& path) {
  return FailedPrecondition("{} {} cannot be used: {}", flag, Quoted(path), TakeTlsError());
}

}  // namespace

std::string TakeTlsError() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (error == 0) return "";
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  if (ERR_GET_REASON(error) == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED)
    return "it asks for a certificate; give --store-cert and --store-key";
  const char* const reason = ERR_reason_error_string(error);
  return reason == nullptr ? "TLS has failed" : reason;
}

absl::Status TlsClient::LoadFiles() {
  const TlsFiles& files = options_.tls_files;
  std::error_code absent;  // OpenSSL reports that.
  const Times times = {std::filesystem::last_write_time(files.authorities, absent),
                       std::filesystem::last_write_time(files.certificate, absent),
                       std::filesystem::last_write_time(files.key, absent)};
  if (context_ != nullptr && times == loaded_times_) return absl::OkStatus();

  ERR_clear_error();
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (files.authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), files.authorities.c_str()) != 1) {
    return CannotUse("--store-ca", files.authorities);
  }
  if (!files.certificate.empty()) {
    if (SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str()) != 1)
      return CannotUse("--store-cert", files.certificate);
    if (SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM) != 1)
      return CannotUse("--store-key", files.key);
  }
  context_ = context;
  loaded_times_ = times;
  return absl::OkStatus();
}

absl::StatusOr<BIO*> TlsClient::NewFilter(const std::string& address) {
  const std::lock_guard lock(mutex_);
  // A renewal may have replaced only some of the files so far.
  if (absl::Status loaded = LoadFiles(); context_ == nullptr) return loaded;
  BIO* const filter = BIO_new_ssl(context_.get(), /*client=*/1);
  if (filter == nullptr) throw std::bad_alloc();
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  const std::string name = HostOf(IsNumeric(HostOf(address)) ? options_.seeds.front() : address);
  if (!IsNumeric(name)) SSL_set_tlsext_host_name(session, name.c_str());
  return filter;
}

absl::Status TlsClient::CheckServer(BIO* filter, const std::string& address) const {
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  X509* const certificate = SSL_get0_peer_certificate(session);
  const auto verdict = SSL_get_verify_result(session);
  if (certificate == nullptr || verdict != X509_V_OK) {
    return FailedPrecondition(
        "the certificate of Valkey at {} is not trusted: {}; --store-ca names who has signed it",
        Printable(address), X509_verify_cert_error_string(verdict));
  }
  const auto is_for = [certificate](const std::string& server) {
    const std::string host = HostOf(server);
    return (IsNumeric(host)
                ? X509_check_ip_asc(certificate, host.c_str(), 0)
                : X509_check_host(certificate, host.data(), host.size(), 0, nullptr)) == 1;
  };
  if (is_for(address) || std::ranges::any_of(options_.seeds, is_for)) return absl::OkStatus();
  return FailedPrecondition(
      "the certificate of Valkey at {} is for another host; put a name that it has in --store",
      Printable(address));
}

}  // namespace factord::kvstore
