// The reasons for which the server refuses a call. Metrics count refusals by these.

#ifndef FACTORD_STATUS_REFUSAL_H_
#define FACTORD_STATUS_REFUSAL_H_

#include <absl/status/status.h>

#include <array>
#include <optional>

namespace factord {

enum class Refusal {
  kConnections,
  kDiskFull,
  kForeignOrigin,
  kInvalid,
  kLimit,
  kMemory,
  kNotReady,
  kOverloaded,
  kPermissionDenied,
  kReadOnly,
  kUnauthenticated,
};

// The metric's label for each Refusal, in the enum's order.
inline constexpr std::array kRefusalNames = {
    "connections", "disk_full",  "foreign_origin",    "invalid",   "limit",          "memory",
    "not_ready",   "overloaded", "permission_denied", "read_only", "unauthenticated"};

// Attaches `reason` to an error whose code alone does not tell it.
absl::Status Because(Refusal reason, absl::Status error);

// Returns the reason that Because attached, or else the one that the code implies. Returns nothing
// for a success, or for a failure that is not a refusal.
std::optional<Refusal> RefusalOf(const absl::Status& status);

}  // namespace factord

#endif  // FACTORD_STATUS_REFUSAL_H_
