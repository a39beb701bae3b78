// The REST form of KServe's inference protocol, with Triton's extension for binary tensors. Each
// route is a call of the protocol's gRPC form.

#ifndef FACTORD_SERVICE_HTTP_KSERVE_H_
#define FACTORD_SERVICE_HTTP_KSERVE_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

#include "service/http/messages.h"

namespace factord::service {

inline constexpr const char* kJsonBytesHeader = "Inference-Header-Content-Length";

inline bool IsKServePath(std::string_view path) {
  return path == "/v2" || path.starts_with("/v2/");
}

struct KServeRoute {
  std::string rpc;  // Its path in gRPC.
  const char* http_method;
  std::unique_ptr<HttpCodec> codec;
};

absl::StatusOr<KServeRoute> FindKServeRoute(const HttpHead& head);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_KSERVE_H_
