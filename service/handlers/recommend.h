// The handlers of ModelService that make lists.

#ifndef FACTORD_SERVICE_HANDLERS_RECOMMEND_H_
#define FACTORD_SERVICE_HANDLERS_RECOMMEND_H_

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

#include <memory>

namespace factord::service {

absl::Status Recommend(const Context& context, const v1::RecommendRequest& request,
                       v1::RecommendResponse& response);
absl::Status SimilarItems(const Context& context, const v1::SimilarItemsRequest& request,
                          v1::SimilarItemsResponse& response);
std::unique_ptr<Download> OpenRecommendAll(const Context& context,
                                           const v1::RecommendAllRequest& request);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_RECOMMEND_H_
