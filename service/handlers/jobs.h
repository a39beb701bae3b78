// The handlers of Fit and of its jobs.

#ifndef FACTORD_SERVICE_HANDLERS_JOBS_H_
#define FACTORD_SERVICE_HANDLERS_JOBS_H_

#include <memory>

#include "factord/v1/model_service.pb.h"
#include "service/rpc/call.h"

namespace factord::service {

absl::Status PlanModel(const Context& context, const v1::PlanModelRequest& request,
                       v1::PlanModelResponse& response);
absl::Status GetJob(const Context& context, const v1::GetJobRequest& request,
                    v1::GetJobResponse& response);
absl::Status ListJobs(const Context& context, const v1::ListJobsRequest& request,
                      v1::ListJobsResponse& response);
absl::Status CancelJob(const Context& context, const v1::CancelJobRequest& request,
                       v1::CancelJobResponse& response);

std::unique_ptr<Upload> OpenFit(const Context& context);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_JOBS_H_
