// The handlers that read a user's history, and erase it.

#ifndef FACTORD_SERVICE_HANDLERS_HISTORY_H_
#define FACTORD_SERVICE_HANDLERS_HISTORY_H_

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status GetHistory(const Context& context, const v1::GetHistoryRequest& request,
                        v1::GetHistoryResponse& response);
absl::Status Forget(const Context& context, const v1::ForgetRequest& request,
                    v1::ForgetResponse& response);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_HISTORY_H_
