// How gRPC's calls reach the dispatcher.

#ifndef FACTORD_SERVICE_GRPC_SERVICE_H_
#define FACTORD_SERVICE_GRPC_SERVICE_H_

#include <absl/status/status.h>

#include <cstddef>
#include <mutex>
#include <set>

#include "service/grpc/call.h"

namespace factord::service {

// The streams of the API that are under way. Thread-safe.
class OpenStreams {
 public:
  static constexpr size_t kMaxStreams = 64;

  // At the limit it cancels the one that has waited longest for its client, if that is long.
  absl::Status Add(GrpcCall& stream);
  void Remove(GrpcCall& stream);

 private:
  std::mutex mutex_;
  std::set<GrpcCall*> streams_;  // Guarded by mutex_.
};

// Serves one of Methods().
void AddApiMethod(const Method& method, const GrpcSite& site, OpenStreams& streams,
                  GrpcService& service);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_SERVICE_H_
