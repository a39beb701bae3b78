#include "service/access/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "service/access/secrets.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

// Returns the role that a file's name grants. Only plain names are accepted, so that an editor's
// "admin-ann~" or "admin-ann.bak" keeps no old token alive.
absl::StatusOr<Role> RoleOfFile(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  for (const Role role : {Role::kRead, Role::kWrite, Role::kAdmin}) {
    if (name.substr(0, name.find('-')) == NameOf(role) && std::ranges::all_of(name, plain)) {
      return role;
    }
  }
  return InvalidArgument(
      "a file of tokens must be called read, write or admin, with or without a dash and a name of "
      "letters and digits");
}

}  // namespace

absl::StatusOr<Tokens> Tokens::Read(const std::filesystem::path& directory) {
  std::set<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    // Kubernetes keeps a secret's versions in hidden directories.
    if (!entry->path().filename().string().starts_with('.')) paths.insert(entry->path());
  }
  if (error) {
    return FailedPrecondition("cannot list the directory of tokens {}: {}",
                              Printable(directory.string()), error.message());
  }
  Tokens tokens;
  for (const std::filesystem::path& path : paths) tokens.fault_.Update(tokens.AddFile(path));
  if (tokens.size() == 0) {
    tokens.fault_.Update(FailedPrecondition(
        "{} has no token; put one into a file there that is called read, write or admin",
        Printable(directory.string())));
  }
  return tokens;
}

absl::Status Tokens::AddFile(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  ASSIGN_OR_RETURN(const Role role, Within(Printable(path.string()), RoleOfFile(name)));
  ASSIGN_OR_RETURN(const std::string text, ReadSecret(path));
  absl::Status fault;
  size_t number = 0;
  for (const auto line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::string token(absl::StripAsciiWhitespace(line));
    if (token.empty() || token.starts_with('#')) continue;
    fault.Update(Within(fmt::format("{}, line {}", Printable(path.string()), number),
                        Add(token, {role, name})));
  }
  return fault;
}

absl::Status Tokens::Add(std::string_view token, const Holder& holder) {
  if (token.size() < kMinLength || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidArgument(
        "a token has at least {} ASCII characters, and no space; `openssl rand -hex 32` makes one",
        kMinLength);
  }
  Holder& known = holders_.try_emplace(Sha256(token), holder).first->second;
  if (known.role == holder.role) return absl::OkStatus();
  absl::Status twice = InvalidArgument("that token is in {} too; give it one role", known.file);
  if (holder.role < known.role) known = holder;
  return twice;
}

const Tokens::Holder* Tokens::Find(std::string_view token) const {
  const auto found = holders_.find(Sha256(token));
  return found == holders_.end() ? nullptr : &found->second;
}

}  // namespace factord::service
