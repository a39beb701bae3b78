// The gRPC and HTTP listeners, which hand calls to the dispatcher.

#ifndef FACTORD_SERVICE_DISPATCH_TRANSPORT_H_
#define FACTORD_SERVICE_DISPATCH_TRANSPORT_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>

#include "service/access/tls.h"
#include "service/base/address.h"
#include "service/dispatch/dispatcher.h"

namespace factord::service {

// How long a stopping transport lets replies reach their clients.
inline constexpr std::chrono::seconds kStopGrace{2};

// Listens on one address until it is destroyed. Close the dispatcher first.
class Transport {
 public:
  virtual ~Transport() = default;

  // Returns the address, with the port that was bound.
  virtual const Address& address() const = 0;

  // Sets the answer of health checks that do not ask the dispatcher. It is false at first.
  virtual void SetReady(bool /*ready*/) {}
};

// Both take a null `tls` for plain connections.

// Serves every method, and the standard health and reflection services.
absl::StatusOr<std::unique_ptr<Transport>> ServeGrpc(const Address& address, const Tls* tls,
                                                     Dispatcher& dispatcher);

// Serves the API's unary methods as JSON, the status page, probes and metrics.
absl::StatusOr<std::unique_ptr<Transport>> ServeHttp(const Address& address, const Tls* tls,
                                                     Dispatcher& dispatcher);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_DISPATCH_TRANSPORT_H_
