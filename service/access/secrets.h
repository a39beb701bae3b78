// Functions that read and hash tokens and keys.

#ifndef FACTORD_SERVICE_ACCESS_SECRETS_H_
#define FACTORD_SERVICE_ACCESS_SECRETS_H_

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace factord::service {

// Reads a regular file of at most 1 MiB. No error quotes its contents.
absl::StatusOr<std::string> ReadSecret(const std::filesystem::path& path);

// Returns the digest as 32 raw bytes.
std::string Sha256(std::string_view text);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_ACCESS_SECRETS_H_
