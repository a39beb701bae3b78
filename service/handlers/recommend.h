// The handlers of ModelService that find items, describe them and forget them.

#ifndef FACTORD_SERVICE_HANDLERS_RECOMMEND_H_
#define FACTORD_SERVICE_HANDLERS_RECOMMEND_H_

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status Recommend(const Context& context, const v1::RecommendRequest& request,
                       v1::RecommendResponse& response);
absl::Status SimilarItems(const Context& context, const v1::SimilarItemsRequest& request,
                          v1::SimilarItemsResponse& response);
absl::Status Forget(const Context& context, const v1::ForgetRequest& request,
                    v1::ForgetResponse& response);

absl::Status UpdateItems(const Context& context, const v1::UpdateItemsRequest& request,
                         v1::UpdateItemsResponse& response, const PendingCall& call);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_RECOMMEND_H_
