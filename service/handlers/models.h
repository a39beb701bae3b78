// The handlers of ModelService that manage models, and Score and Train.

#ifndef FACTORD_SERVICE_HANDLERS_MODELS_H_
#define FACTORD_SERVICE_HANDLERS_MODELS_H_

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status CreateModel(const Context& context, const v1::CreateModelRequest& request,
                         v1::CreateModelResponse& response);
absl::Status GetModel(const Context& context, const v1::GetModelRequest& request,
                      v1::GetModelResponse& response);
absl::Status ListModels(const Context& context, const v1::ListModelsRequest& request,
                        v1::ListModelsResponse& response);
absl::Status DeleteModel(const Context& context, const v1::DeleteModelRequest& request,
                         v1::DeleteModelResponse& response);
absl::Status SetAlias(const Context& context, const v1::SetAliasRequest& request,
                      v1::SetAliasResponse& response);
absl::Status Score(const Context& context, const v1::ScoreRequest& request,
                   v1::ScoreResponse& response);

absl::Status UpdateModel(const Context& context, const v1::UpdateModelRequest& request,
                         v1::UpdateModelResponse& response, const PendingCall& call);
absl::Status Train(const Context& context, const v1::TrainRequest& request,
                   v1::TrainResponse& response, const PendingCall& call);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_MODELS_H_
