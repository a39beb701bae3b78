// The handlers that a worker calls, and that may wait for the other workers.

#ifndef FACTORD_SERVICE_HANDLERS_PUSHES_H_
#define FACTORD_SERVICE_HANDLERS_PUSHES_H_

#include "factord/v1/kv_store_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status Push(const Context& context, const v1::PushRequest& request,
                  v1::PushResponse& response, const PendingCall& call);
absl::Status PushPull(const Context& context, const v1::PushPullRequest& request,
                      v1::PushPullResponse& response, const PendingCall& call);
absl::Status Barrier(const Context& context, const v1::BarrierRequest& request,
                     v1::BarrierResponse& response, const PendingCall& call);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_PUSHES_H_
