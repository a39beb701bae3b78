// HTTP requests and responses, apart from their sockets.

#ifndef FACTORD_SERVICE_HTTP_MESSAGES_H_
#define FACTORD_SERVICE_HTTP_MESSAGES_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "service/access/access.h"
#include "service/base/request_budget.h"
#include "service/rpc/method.h"

namespace factord::service {

inline constexpr const char* kJsonType = "application/json";

// The parts of a request that come before its body.
struct HttpHead {
  std::string_view method;
  std::string_view path;
  std::string_view content_type;
  std::string_view content_encoding;
  std::string_view timeout;     // The Connect protocol's, in milliseconds.
  std::string_view json_bytes;  // KServe's, for a body that has binary tensors after its JSON.
  Credentials credentials;
  std::string_view peer;
  absl::Status connection;  // An error if it lacks the TLS or the certificate that is asked for.
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type;
  std::string body;
  std::vector<std::pair<const char*, std::string>> headers;
  absl::Status error;  // If there is one, ErrorBody makes the body.
};

// The form that one call's request and response have in HTTP.
class HttpCodec {
 public:
  virtual ~HttpCodec() = default;

  // Claims the memory that parsing takes. Returns the bytes that `request` then holds.
  virtual absl::StatusOr<size_t> Decode(std::string body, Claim& claim, Message& request) = 0;
  virtual HttpResponse Encode(const Message& response) const = 0;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_MESSAGES_H_
