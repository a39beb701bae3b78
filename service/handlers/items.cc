#include "service/handlers/items.h"

#include <memory>

#include "engine/model/items.h"
#include "service/rpc/write.h"

namespace factord::service {
namespace {

absl::Status CopyDetails(const Context& context, const v1::UpdateItemsRequest& request,
                         v1::UpdateItemsResponse& response, const PendingCall& call) {
  if (!request.items().empty()) return InvalidArgument("give items or details_from, and not both");
  ASSIGN_OR_RETURN(const auto other,
                   Within("details_from", context.catalog.Resolve(request.details_from())));
  ASSIGN_OR_RETURN(kvstore::BlobTable details, engine::DetailsOf(*other));
  const auto prepare = [source = std::make_shared<const kvstore::BlobTable>(std::move(details))](
                           const engine::Learner& learner, const kvstore::ReadView& view) {
    return engine::PrepareCopyDetails(learner, view, *source);
  };
  return Write(context, request, response, prepare, call);
}

}  // namespace

absl::Status UpdateItems(const Context& context, const v1::UpdateItemsRequest& request,
                         v1::UpdateItemsResponse& response, const PendingCall& call) {
  if (!request.details_from().empty()) return CopyDetails(context, request, response, call);
  RETURN_IF_ERROR(engine::CheckItems(request.items()));
  const auto prepare = [&request, &response](
                           const engine::Learner& learner,
                           const kvstore::ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    RETURN_IF_ERROR(engine::CountKnownItems(learner, view, request.items(), response));
    return engine::PrepareUpdateItems(learner, view, request.items());
  };
  return Write(context, request, response, prepare, call, {.item_changes = &request.items()});
}

}  // namespace factord::service
