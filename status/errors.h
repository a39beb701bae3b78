// Functions that make a status with a formatted message, and macros that return one to the caller.

#ifndef FACTORD_STATUS_ERRORS_H_
#define FACTORD_STATUS_ERRORS_H_

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace factord {

// Makes errors of one code: `NotFound("no table {}", Quoted(name))`.
template <absl::StatusCode kCode>
struct ErrorMaker {
  template <typename... Args>
  absl::Status operator()(fmt::format_string<Args...> format, Args&&... args) const {
    return {kCode, fmt::format(format, std::forward<Args>(args)...)};
  }
};

// NOLINTBEGIN(readability-identifier-naming): these are called like functions.
inline constexpr ErrorMaker<absl::StatusCode::kAborted> Aborted;
inline constexpr ErrorMaker<absl::StatusCode::kAlreadyExists> AlreadyExists;
inline constexpr ErrorMaker<absl::StatusCode::kCancelled> Cancelled;
inline constexpr ErrorMaker<absl::StatusCode::kDataLoss> DataLoss;
inline constexpr ErrorMaker<absl::StatusCode::kDeadlineExceeded> DeadlineExceeded;
inline constexpr ErrorMaker<absl::StatusCode::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorMaker<absl::StatusCode::kInternal> Internal;
inline constexpr ErrorMaker<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorMaker<absl::StatusCode::kPermissionDenied> PermissionDenied;
inline constexpr ErrorMaker<absl::StatusCode::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorMaker<absl::StatusCode::kUnauthenticated> Unauthenticated;
inline constexpr ErrorMaker<absl::StatusCode::kUnavailable> Unavailable;
inline constexpr ErrorMaker<absl::StatusCode::kUnimplemented> Unimplemented;
// NOLINTEND(readability-identifier-naming)

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

// Puts `context` before an error's message: "context: message". An OK status stays as it is.
absl::Status Within(std::string_view context, const absl::Status& status);

template <typename T>
absl::StatusOr<T> Within(std::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

}  // namespace factord

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define ASSIGN_OR_RETURN(target, expression) \
  FACTORD_ASSIGN_OR_RETURN(FACTORD_JOIN(result_on_line_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FACTORD_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define FACTORD_JOIN(a, b) FACTORD_JOIN_EXPANDED(a, b)
#define FACTORD_JOIN_EXPANDED(a, b) a##b

#endif  // FACTORD_STATUS_ERRORS_H_
