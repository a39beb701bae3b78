// The adapter that passes gRPC calls of the API to the dispatcher.

#ifndef FACTORD_SERVICE_GRPC_SERVICE_H_
#define FACTORD_SERVICE_GRPC_SERVICE_H_

#include <absl/status/status.h>

#include <cstddef>
#include <mutex>
#include <set>

#include "service/grpc/call.h"

namespace factord::service {

// Tracks the API's open streams, and limits their number. Thread-safe.
class OpenStreams {
 public:
  static constexpr size_t kMaxStreams = 64;

  // Adds a stream. At the limit it cancels the one that has waited longest for its client, or fails
  // if none has waited long.
  absl::Status Add(GrpcCall& stream);
  void Remove(GrpcCall& stream);

 private:
  std::mutex mutex_;
  std::set<GrpcCall*> streams_;  // Guarded by mutex_.
};

// Registers `method`, one of Methods(), with `service`.
void AddApiMethod(const Method& method, const GrpcServerParts& parts, OpenStreams& streams,
                  GrpcService& service);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_SERVICE_H_
