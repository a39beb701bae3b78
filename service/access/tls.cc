#include "service/access/tls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/chrono.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "service/access/secrets.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

struct Pem {
  static absl::StatusOr<Pem> Read(const std::string& path) {
    if (path.empty()) return Pem();
    ASSIGN_OR_RETURN(std::string text, ReadSecret(path));
    return Pem{Printable(path), std::move(text)};
  }

  std::unique_ptr<BIO, decltype(&BIO_free)> Open() const {
    return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
  }

  absl::Status Unusable() const {
    const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
    return InvalidArgument("{} cannot be used: {}", path, reason == nullptr ? "unknown" : reason);
  }

  std::string path;
  std::string text;
};

// Declines to give a key's password, which OpenSSL would otherwise ask for at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

absl::StatusOr<std::vector<Certificate>> CertificatesIn(const Pem& pem) {
  const auto source = pem.Open();
  std::vector<Certificate> certificates;
  while (X509* const next = PEM_read_bio_X509(source.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return pem.Unusable();
  if (certificates.empty()) return InvalidArgument("{} has no certificate in PEM form", pem.path);
  return certificates;
}

std::chrono::sys_seconds ExpiryOf(const X509& certificate) {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &time);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&time)));
}

// Returns the first host name or IP address that the certificate is for, or "" if it has none.
std::string FirstNameOf(const X509& certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(names.get(), i);
    if (name.type == GEN_DNS) {
      const std::string host(reinterpret_cast<const char*>(name.d.dNSName->data),
                             name.d.dNSName->length);
      return host.starts_with('*') ? "node" + host.substr(1) : host;
    }
    std::array<char, INET_ADDRSTRLEN> text{};
    if (name.type == GEN_IPADD && name.d.iPAddress->length == sizeof(in_addr)) {
      return inet_ntop(AF_INET, name.d.iPAddress->data, text.data(), text.size());
    }
  }
  return {};
}

std::string DateOf(std::chrono::sys_seconds time) {
  return fmt::format("{:%F}", fmt::gmtime(time.time_since_epoch().count()));
}

// gRPC's client for Python is built on BoringSSL, which offers no other kind of signature.
bool SuitsAllClients(const EVP_PKEY& key) {
  const int type = EVP_PKEY_get_base_id(&key);
  std::array<char, 32> curve{};
  EVP_PKEY_get_group_name(&key, curve.data(), curve.size(), nullptr);
  const int group = OBJ_sn2nid(curve.data());
  return type == EVP_PKEY_RSA || group == NID_X9_62_prime256v1 || group == NID_secp384r1;
}

absl::Status UseIdentity(const Pem& chain, const Pem& key, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const std::vector<Certificate> certificates, CertificatesIn(chain));
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> secret(
      PEM_read_bio_PrivateKey(key.Open().get(), nullptr, NoPassword, nullptr), EVP_PKEY_free);
  if (secret == nullptr) {
    return InvalidArgument("{} has no private key in PEM form and without a password", key.path);
  }
  if (X509_check_private_key(certificates[0].get(), secret.get()) != 1) {
    return InvalidArgument("{} is not the key of {}", key.path, chain.path);
  }
  if (!SuitsAllClients(*secret)) {
    return InvalidArgument(
        "{} has a kind of key that gRPC's Python client cannot connect to; use RSA, P-256 or P-384",
        chain.path);
  }
  if (const auto expiry = ExpiryOf(*certificates[0]); expiry < std::chrono::system_clock::now()) {
    return InvalidArgument("{} ran out on {}", chain.path, DateOf(expiry));
  }
  if (SSL_CTX_use_certificate(context, certificates[0].get()) != 1) return chain.Unusable();
  if (SSL_CTX_use_PrivateKey(context, secret.get()) != 1) return key.Unusable();
  for (size_t i = 1; i < certificates.size(); ++i) {
    if (SSL_CTX_add1_chain_cert(context, certificates[i].get()) != 1) return chain.Unusable();
  }
  return absl::OkStatus();
}

absl::Status TrustClientsOf(const Pem& authorities, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const std::vector<Certificate> certificates, CertificatesIn(authorities));
  for (const Certificate& authority : certificates) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1 ||
        SSL_CTX_add_client_CA(context, authority.get()) != 1) {
      return authorities.Unusable();
    }
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // Without a session id context, OpenSSL refuses a client that resumes a session.
  const unsigned char id = 1;
  SSL_CTX_set_session_id_context(context, &id, sizeof(id));
  return absl::OkStatus();
}

}  // namespace

Tls::Copy::~Copy() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string Tls::Copy::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

absl::Status Tls::Copy::Set(const std::string& text) {
  const int next = memfd_create("tls", MFD_CLOEXEC);
  if (descriptor_ < 0) descriptor_ = next;
  const bool done = next >= 0 && write(next, text.data(), text.size()) == std::ssize(text) &&
                    (next == descriptor_ || dup3(next, descriptor_, O_CLOEXEC) >= 0);
  const int error = errno;
  if (next >= 0 && next != descriptor_) close(next);
  if (done) return absl::OkStatus();
  return Internal("cannot copy the certificate: {}", std::generic_category().message(error));
}

absl::Status Tls::Load() {
  ASSIGN_OR_RETURN(const Pem chain, Pem::Read(options_.certificate));
  ASSIGN_OR_RETURN(const Pem key, Pem::Read(options_.key));
  ASSIGN_OR_RETURN(const Pem authorities, Pem::Read(options_.client_ca));
  ASSIGN_OR_RETURN(const Pem peers, Pem::Read(options_.peer_ca));
  std::string digest =
      Sha256(chain.text) + Sha256(key.text) + Sha256(authorities.text) + Sha256(peers.text);
  if (digest == loaded_) return absl::OkStatus();

  ERR_clear_error();
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (context == nullptr) return chain.Unusable();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  RETURN_IF_ERROR(UseIdentity(chain, key, context.get()));
  if (is_mutual()) RETURN_IF_ERROR(TrustClientsOf(authorities, context.get()));
  if (!options_.peer_ca.empty()) RETURN_IF_ERROR(CertificatesIn(peers).status());

  RETURN_IF_ERROR(identity_.Set(key.text == chain.text ? key.text : chain.text + "\n" + key.text));
  RETURN_IF_ERROR(client_ca_.Set(authorities.text));
  loaded_ = std::move(digest);
  spdlog::info("loaded the certificate {}, which runs out on {}", chain.path,
               DateOf(ExpiryOf(*SSL_CTX_get0_certificate(context.get()))));
  const std::lock_guard lock(mutex_);
  context_ = context;
  as_client_ = {chain.text, key.text,
                peers.text.empty() ? authorities.text + "\n" + chain.text : peers.text,
                FirstNameOf(*SSL_CTX_get0_certificate(context.get()))};
  return absl::OkStatus();
}

Tls::AsClient Tls::as_client() const {
  const std::lock_guard lock(mutex_);
  return as_client_;
}

std::shared_ptr<SSL_CTX> Tls::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

std::chrono::sys_seconds Tls::expiry() const {
  return ExpiryOf(*SSL_CTX_get0_certificate(context().get()));
}

}  // namespace factord::service
