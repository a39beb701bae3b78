// The handlers of CheckpointService.

#ifndef FACTORD_SERVICE_HANDLERS_CHECKPOINTS_H_
#define FACTORD_SERVICE_HANDLERS_CHECKPOINTS_H_

#include "factord/v1/checkpoint_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status SaveCheckpoint(const Context& context, const v1::SaveCheckpointRequest& request,
                            v1::SaveCheckpointResponse& response);
absl::Status ListCheckpoints(const Context& context, const v1::ListCheckpointsRequest& request,
                             v1::ListCheckpointsResponse& response);
absl::Status RestoreCheckpoint(const Context& context, const v1::RestoreCheckpointRequest& request,
                               v1::RestoreCheckpointResponse& response);
absl::Status DeleteCheckpoint(const Context& context, const v1::DeleteCheckpointRequest& request,
                              v1::DeleteCheckpointResponse& response);

std::unique_ptr<Download> OpenDownloadCheckpoint(const Context& context,
                                                 const v1::DownloadCheckpointRequest& request);
std::unique_ptr<Upload> OpenUploadCheckpoint(const Context& context);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_CHECKPOINTS_H_
