// The handlers of KServe's inference protocol, which is another way to call Score.

#ifndef FACTORD_SERVICE_HANDLERS_KSERVE_HANDLERS_H_
#define FACTORD_SERVICE_HANDLERS_KSERVE_HANDLERS_H_

#include "inference/inference.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status ServerLive(const Context& context, const inference::ServerLiveRequest& request,
                        inference::ServerLiveResponse& response);
absl::Status ServerReady(const Context& context, const inference::ServerReadyRequest& request,
                         inference::ServerReadyResponse& response);
absl::Status ServerMetadata(const Context& context, const inference::ServerMetadataRequest& request,
                            inference::ServerMetadataResponse& response);
absl::Status ModelReady(const Context& context, const inference::ModelReadyRequest& request,
                        inference::ModelReadyResponse& response);
absl::Status ModelMetadata(const Context& context, const inference::ModelMetadataRequest& request,
                           inference::ModelMetadataResponse& response);
absl::Status ModelInfer(const Context& context, const inference::ModelInferRequest& request,
                        inference::ModelInferResponse& response);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_KSERVE_HANDLERS_H_
