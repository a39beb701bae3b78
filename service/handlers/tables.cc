#include "service/handlers/tables.h"

#include "engine/model/settings.h"
#include "kvstore/update/assign.h"
#include "service/rpc/codec.h"
#include "service/rpc/write.h"
#include "status/errors.h"

namespace factord::service {

using engine::Learner;
using kvstore::ReadView;
using kvstore::WriteBatch;

absl::Status CreateTable(const Context& context, const v1::CreateTableRequest& request,
                         v1::CreateTableResponse& response, const PendingCall& call) {
  const auto prepare = [&request](const Learner& learner, const ReadView& view) {
    return engine::PrepareCreateTable(learner, view, request.table(), request.spec());
  };
  return Write(context, request, response, prepare, call);
}

absl::Status UpdateTable(const Context& context, const v1::UpdateTableRequest& request,
                         v1::UpdateTableResponse& response, const PendingCall& call) {
  const auto prepare = [&request](const Learner& learner, const ReadView& view) {
    v1::TableSpec patch;
    if (request.has_optimizer()) *patch.mutable_optimizer() = request.optimizer();
    if (request.has_lr_mult()) patch.set_lr_mult(request.lr_mult());
    if (request.has_wd_mult()) patch.set_wd_mult(request.wd_mult());
    if (request.has_merger()) *patch.mutable_merger() = request.merger();
    if (request.has_expire_seconds()) patch.set_expire_seconds(request.expire_seconds());
    return engine::PrepareUpdateTable(learner, view, request.table(), patch);
  };
  return Write(context, request, response, prepare, call);
}

absl::Status Assign(const Context& context, const v1::AssignRequest& request,
                    v1::AssignResponse& response, const PendingCall& call) {
  ASSIGN_OR_RETURN(DecodedRows rows, DecodedRows::Decode("rows", request.rows()));
  auto prepare = [rows = std::move(rows)](const Learner& /*learner*/,
                                          const ReadView& view) -> absl::StatusOr<WriteBatch> {
    RETURN_IF_ERROR(rows.CheckWidths(view));
    return kvstore::PrepareAssign(view, rows.Rows());
  };
  return Write(context, request, response, std::move(prepare), call);
}

absl::Status DeleteRows(const Context& context, const v1::DeleteRowsRequest& request,
                        v1::DeleteRowsResponse& response, const PendingCall& call) {
  if (request.keys().empty()) {
    return InvalidArgument("keys is empty; give at least one entry");
  }
  constexpr size_t kMaxIds = size_t{1} << 20;  // Readers wait while they are removed.
  ASSIGN_OR_RETURN(auto keys, DecodeKeys(request.keys(), kMaxIds));
  auto prepare = [keys = std::move(keys)](const Learner& /*learner*/, const ReadView& /*view*/) {
    return WriteBatch{.deletions = keys};
  };
  return Write(context, request, response, std::move(prepare), call);
}

}  // namespace factord::service
