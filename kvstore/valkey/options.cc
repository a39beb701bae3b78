#include "kvstore/valkey/options.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "kvstore/base/name.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

absl::StatusOr<std::string> ParseSeed(const std::string& seed) {
  const bool bracketed = seed.starts_with('[') && seed.find(']') != std::string::npos;
  const size_t end = bracketed ? seed.find(']') + 1 : std::min(seed.find(':'), seed.size());
  const std::string host = bracketed ? seed.substr(1, end - 2) : seed.substr(0, end);
  int port = 6379;
  const bool has_port =
      end == seed.size() || (seed[end] == ':' && absl::SimpleAtoi(seed.substr(end + 1), &port));
  if (host.empty() || !has_port || port < 1 || port > 65535) {
    return InvalidArgument("{} is no HOST:PORT", Quoted(seed));
  }
  return fmt::format("{}:{}", host, port);
}

}  // namespace

absl::StatusOr<ValkeyOptions> ValkeyOptions::Parse(std::string_view url) {
  const std::string_view scheme = url.substr(0, url.find("://"));
  ValkeyOptions options;
  options.tls = scheme == "valkeys" || scheme == "rediss";
  if (scheme == url || !(options.tls || scheme == "valkey" || scheme == "redis")) {
    return InvalidArgument(
        "give valkey://HOST:PORT, or valkeys:// for TLS, or several HOST:PORT with commas between");
  }
  url.remove_prefix(scheme.size() + 3);
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    options.user = url.substr(0, at);
    if (options.user.find(':') != std::string::npos) {
      return InvalidArgument("other users could read a password there; use --store-password-file");
    }
    url.remove_prefix(at + 1);
  }
  if (const size_t slash = url.find('/'); slash != std::string_view::npos) {
    if (slash + 1 < url.size()) options.name = url.substr(slash + 1);
    RETURN_IF_ERROR(CheckName("what follows the slash", options.name));
    if (int database = 0; options.name.size() < 3 && absl::SimpleAtoi(options.name, &database)) {
      return InvalidArgument("factord takes no database number; leave /{} out, or give a name",
                             database);
    }
    url = url.substr(0, slash);
  }
  const std::vector<std::string> seeds = absl::StrSplit(std::string(url), ',');
  for (const std::string& seed : seeds) {
    ASSIGN_OR_RETURN(options.seeds.emplace_back(), ParseSeed(seed));
  }
  return options;
}

}  // namespace factord::kvstore
