#ifndef FACTORD_SERVICE_GRPC_HEALTH_H_
#define FACTORD_SERVICE_GRPC_HEALTH_H_

#include <mutex>
#include <set>
#include <string>

#include "service/grpc/call.h"

namespace factord::service {

// Serves gRPC's health protocol, and starts as not ready. The library's own service would take
// messages of any size from anyone, outside the budget. Thread-safe.
class HealthService final : public GrpcService {
 public:
  // The server as a whole and each of the `services` are reported with the same status.
  HealthService(const GrpcServerParts& parts, std::set<std::string> services);

  void SetReady(bool ready);

 private:
  class CheckCall;
  class WatchCall;

  bool knows(const std::string& name) const { return name.empty() || services_.contains(name); }

  const std::set<std::string> services_;

  std::mutex mutex_;  // Guards the rest, and the state of the watches.
  bool ready_ = false;
  std::set<WatchCall*> watches_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_HEALTH_H_
