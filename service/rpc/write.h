// The common path of the handlers that write to a model.

#ifndef FACTORD_SERVICE_RPC_WRITE_H_
#define FACTORD_SERVICE_RPC_WRITE_H_

#include <utility>

#include "engine/model/model.h"
#include "service/rpc/call.h"
#include "service/rpc/request_key.h"
#include "status/errors.h"

namespace factord::service {

// Queues a write to the request's model, and ends the call with the new version. After a successful
// write, `count` runs before the call ends. A write whose reply names its model takes an alias too.
template <typename Request, typename Response>
absl::Status Write(const Context& context, const Request& request, Response& response,
                   engine::Model::Prepare prepare, const PendingCall& call,
                   const engine::Intent& intent = {},
                   std::function<void(engine::Activity&)> count = {}) {
  kvstore::RequestKey key = KeyOf(request);
  engine::Catalog::WriteTarget target;
  if constexpr (requires { response.set_model(request.model()); }) {
    ASSIGN_OR_RETURN(target, context.catalog.ResolveForWrite(request.model(), key));
    response.set_model(target.model->name());
  } else {
    ASSIGN_OR_RETURN(target.model, context.catalog.Find(request.model()));
  }
  auto if_wanted = [&pending = *call, prepare = std::move(prepare)](
                       const engine::Learner& learner,
                       const kvstore::ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    RETURN_IF_ERROR(pending.CheckWanted());
    return prepare(learner, view);
  };
  target.model->Write(
      std::move(key), std::move(if_wanted),
      [&response, call, count = std::move(count), pin = target.pin,
       activity = target.model->activity()](const absl::StatusOr<uint64_t>& version) {
        if (version.ok() && count) count(*activity);
        response.set_version(version.value_or(0));
        call->End(version.status());
      },
      intent);
  return absl::OkStatus();
}

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_WRITE_H_
