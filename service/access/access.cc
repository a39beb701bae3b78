#include "service/access/access.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::service {
namespace {

constexpr const char* kAnonymous = "anonymous";

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

// Refuses a web page of another origin. It ignores the scheme, since a proxy in front may be what
// speaks TLS.
absl::Status CheckOrigin(const Credentials& credentials) {
  if (!credentials.origin) return absl::OkStatus();
  const std::string origin = Lower(*credentials.origin);
  const std::string host = Lower(credentials.host);
  if (!host.empty() && (origin == "http://" + host || origin == "https://" + host)) {
    return absl::OkStatus();
  }
  return Because(Refusal::kForeignOrigin,
                 PermissionDenied("a web page from {} may not call this server", Quoted(origin)));
}

// Returns the token of an Authorization header, or an empty view if it has none.
std::string_view BearerToken(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (Lower(authorization.substr(0, kScheme.size())) != kScheme) return {};
  const size_t start = authorization.find_first_not_of(' ', kScheme.size());
  return authorization.substr(std::min(start, authorization.size()));
}

}  // namespace

absl::Status Access::Load() {
  if (options_.tokens.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tokens read, Tokens::Read(options_.tokens));
  if (read != *tokens()) {
    if (read.fault().ok()) spdlog::info("tokens in force: {}", read.size());
    const std::lock_guard lock(mutex_);
    tokens_ = std::make_shared<Tokens>(read);
  }
  return read.fault();
}

std::shared_ptr<const Tokens> Access::tokens() const {
  const std::lock_guard lock(mutex_);
  return tokens_;
}

// Refuses an unknown host name, against DNS rebinding: a page could point its own name at this
// server's address, and would then be of the same origin.
absl::Status Access::CheckHost(const Credentials& credentials) const {
  if (options_.allow_anonymous && !credentials.origin) return absl::OkStatus();
  const std::string name = Lower(credentials.host.substr(0, credentials.host.find(':')));
  in_addr address{};
  if (name.empty() || name == "localhost" || name.starts_with('[') ||
      inet_pton(AF_INET, name.c_str(), &address) == 1 ||
      std::ranges::count(options_.hosts, name, Lower) > 0) {
    return absl::OkStatus();
  }
  return Because(Refusal::kForeignOrigin,
                 PermissionDenied("without tokens, the server does not answer to the name {}; use "
                                  "its IP address, or start it with --allow-host",
                                  Quoted(name)));
}

absl::StatusOr<std::string> Access::Admit(const Credentials& credentials, Role needed,
                                          std::string_view what) const {
  RETURN_IF_ERROR(CheckOrigin(credentials));
  if (needed == Role::kNone) return kAnonymous;
  if (options_.tokens.empty()) {
    RETURN_IF_ERROR(CheckHost(credentials));
    return kAnonymous;
  }
  const std::string_view token = BearerToken(credentials.authorization);
  if (token.empty()) {
    return Unauthenticated(
        "{} needs a token with the role {}; set FACTORD_TOKEN for factord's own clients, or send "
        "\"Authorization: Bearer TOKEN\"",
        what, NameOf(needed));
  }
  const std::shared_ptr<const Tokens> known = tokens();
  const Tokens::Holder* const holder = known->Find(token);
  if (holder == nullptr) return Unauthenticated("the token is not one of the server's");
  if (holder->role >= needed) return holder->file;
  return PermissionDenied("{} needs the role {}, and the token has {}", what, NameOf(needed),
                          NameOf(holder->role));
}

}  // namespace factord::service
