// The handlers that read a client's table by the command line's rules.

#ifndef FACTORD_SERVICE_HANDLERS_TABULAR_H_
#define FACTORD_SERVICE_HANDLERS_TABULAR_H_

#include "factord/v1/tabular_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status ChooseColumns(const Context& context, const v1::ChooseColumnsRequest& request,
                           v1::ChooseColumnsResponse& response);
absl::Status ParseColumn(const Context& context, const v1::ParseColumnRequest& request,
                         v1::ParseColumnResponse& response);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_TABULAR_H_
