#ifndef FACTORD_SERVICE_ACCESS_TOKENS_H_
#define FACTORD_SERVICE_ACCESS_TOKENS_H_

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "service/base/role.h"

namespace factord::service {

// The bearer tokens in a directory. A file's name is a role, or a role, a dash and a name, and
// each of its lines is a token.
class Tokens {
 public:
  static constexpr size_t kMinLength = 16;

  struct Holder {
    Role role = Role::kNone;
    std::string file;

    bool operator==(const Holder&) const = default;
  };

  // Reads the tokens. Fails only if the directory cannot be listed. A bad file or line grants no
  // access, and is reported by fault().
  static absl::StatusOr<Tokens> Read(const std::filesystem::path& directory);

  const absl::Status& fault() const { return fault_; }
  size_t size() const { return holders_.size(); }

  // Returns the holder of `token`, or null if the token is unknown.
  const Holder* Find(std::string_view token) const;

  bool operator==(const Tokens&) const = default;

 private:
  absl::Status AddFile(const std::filesystem::path& path);
  absl::Status Add(std::string_view token, const Holder& holder);

  // The keys are digests, so that the time of a search tells nothing about a token.
  std::map<std::string, Holder> holders_;
  absl::Status fault_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_ACCESS_TOKENS_H_
