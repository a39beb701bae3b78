#include "cli/client/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "cli/io/files.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

// Reads the first MiB of a file, which may be a pipe.
absl::StatusOr<std::string> ReadStart(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, OpenToRead(path));
  return ReadBytes(file.get(), 1 << 20, path);
}

absl::StatusOr<std::string> ReadPem(const std::string& path, const char* kind) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadStart(path));
  if (text.find(absl::AsciiStrToUpper(kind) + "-----") != std::string::npos) return text;
  return InvalidArgument("{} has no {} in PEM form", Printable(path), kind);
}

// Returns the file's first token, since the server's own files may hold several.
absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadStart(path));
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    absl::StripAsciiWhitespace(&line);
    if (!line.empty() && !line.starts_with('#')) return line;
  }
  return InvalidArgument("{} has no token", Printable(path));
}

}  // namespace

absl::StatusOr<Credentials> Credentials::Load(const CredentialOptions& options) {
  Credentials loaded{.token = std::string(absl::StripAsciiWhitespace(options.token)),
                     .server_name = options.server_name};
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(loaded.token, ReadToken(options.token_file));
  }
  if (!std::ranges::all_of(loaded.token, absl::ascii_isgraph)) {
    return InvalidArgument("the token has a space, or a character that is not ASCII");
  }
  if (options.certificate.empty() != options.key.empty()) {
    return InvalidArgument("give both --cert and --key, or neither");
  }
  ASSIGN_OR_RETURN(loaded.ca, ReadPem(options.ca, "certificate"));
  ASSIGN_OR_RETURN(loaded.certificate, ReadPem(options.certificate, "certificate"));
  ASSIGN_OR_RETURN(loaded.key, ReadPem(options.key, "private key"));
  loaded.tls = options.tls || !(options.ca + options.key + options.server_name).empty();
  return loaded;
}

}  // namespace factord::cli
