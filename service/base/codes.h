#ifndef FACTORD_SERVICE_BASE_CODES_H_
#define FACTORD_SERVICE_BASE_CODES_H_

#include <absl/status/status.h>

#include <array>

namespace factord::service {

// The spellings of a status code in metrics and over HTTP.
struct CodeNames {
  const char* metric;   // As gRPC's Prometheus interceptors spell it.
  const char* connect;  // As the Connect protocol does,
  unsigned http;        // with this HTTP status.
};

inline const CodeNames& NamesOf(absl::StatusCode code) {
  static constexpr std::array<CodeNames, 17> kByCode = {{
      {"OK", "ok", 200},
      {"Canceled", "canceled", 499},
      {"Unknown", "unknown", 500},
      {"InvalidArgument", "invalid_argument", 400},
      {"DeadlineExceeded", "deadline_exceeded", 504},
      {"NotFound", "not_found", 404},
      {"AlreadyExists", "already_exists", 409},
      {"PermissionDenied", "permission_denied", 403},
      {"ResourceExhausted", "resource_exhausted", 429},
      {"FailedPrecondition", "failed_precondition", 400},
      {"Aborted", "aborted", 409},
      {"OutOfRange", "out_of_range", 400},
      {"Unimplemented", "unimplemented", 501},
      {"Internal", "internal", 500},
      {"Unavailable", "unavailable", 503},
      {"DataLoss", "data_loss", 500},
      {"Unauthenticated", "unauthenticated", 401},
  }};
  return kByCode.at(static_cast<size_t>(code));
}

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_CODES_H_
