// The handler that changes items' details.

#ifndef FACTORD_SERVICE_HANDLERS_ITEMS_H_
#define FACTORD_SERVICE_HANDLERS_ITEMS_H_

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status UpdateItems(const Context& context, const v1::UpdateItemsRequest& request,
                         v1::UpdateItemsResponse& response, const PendingCall& call);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_ITEMS_H_
