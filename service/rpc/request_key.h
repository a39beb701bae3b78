// The key by which the server recognizes a repeated request.

#ifndef FACTORD_SERVICE_RPC_REQUEST_KEY_H_
#define FACTORD_SERVICE_RPC_REQUEST_KEY_H_

#include <memory>
#include <string_view>

#include "kvstore/base/recent_requests.h"
#include "service/rpc/call.h"

struct XXH3_state_s;

namespace factord::service {

// A hash of a request, which is the same however the request arrived.
class Fingerprint {
 public:
  Fingerprint();

  void Add(const Message& message);
  void Add(std::string_view bytes);
  uint64_t value() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };

  std::unique_ptr<XXH3_state_s, Free> state_;
};

template <typename Request>
kvstore::RequestKey KeyOf(const Request& request) {
  if (request.request_id().empty()) return {};
  Fingerprint fingerprint;
  fingerprint.Add(request);
  return {request.request_id(), fingerprint.value()};
}

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_REQUEST_KEY_H_
