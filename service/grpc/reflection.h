#ifndef FACTORD_SERVICE_GRPC_REFLECTION_H_
#define FACTORD_SERVICE_GRPC_REFLECTION_H_

#include <set>
#include <string>

#include "service/grpc/call.h"

namespace factord::service {

// Serves gRPC's reflection protocol. The library's own service would give a thread to each stream,
// and take messages of any size from anyone, outside the budget.
class ReflectionService final : public GrpcService {
 public:
  // It lists the `services`, and itself.
  ReflectionService(const GrpcServerParts& parts, std::set<std::string> services);

 private:
  std::set<std::string> services_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_REFLECTION_H_
