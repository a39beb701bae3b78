// The handlers of KvStoreService that change tables and rows, except for the pushes.

#ifndef FACTORD_SERVICE_HANDLERS_TABLES_H_
#define FACTORD_SERVICE_HANDLERS_TABLES_H_

#include "factord/v1/kv_store_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status CreateTable(const Context& context, const v1::CreateTableRequest& request,
                         v1::CreateTableResponse& response, const PendingCall& call);
absl::Status UpdateTable(const Context& context, const v1::UpdateTableRequest& request,
                         v1::UpdateTableResponse& response, const PendingCall& call);
absl::Status Assign(const Context& context, const v1::AssignRequest& request,
                    v1::AssignResponse& response, const PendingCall& call);
absl::Status DeleteRows(const Context& context, const v1::DeleteRowsRequest& request,
                        v1::DeleteRowsResponse& response, const PendingCall& call);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_TABLES_H_
