#include "service/job_handlers.h"

#include <optional>

#include "service/codec.h"
#include "service/pages.h"
#include "service/request_key.h"
#include "status/errors.h"

namespace factord::service {
namespace {

class FitUpload final : public Upload {
 public:
  explicit FitUpload(const Backend& backend) : backend_(backend) {}

  absl::Status Add(const Message& message) override {
    const auto& request = static_cast<const v1::FitRequest&>(message);
    if (!task_ && request.has_header()) return Begin(request.header());
    if (!task_ || !request.has_chunk()) return OutOfOrder();
    if (!task_->key.id.empty()) fingerprint_.Add(request);
    return Within(fmt::format("chunk {}", ++chunks_), AddChunk(request.chunk()));
  }

  absl::Status Finish(Message& response) override {
    if (!task_) return OutOfOrder();
    task_->key.fingerprint = fingerprint_.value();
    ASSIGN_OR_RETURN(*static_cast<v1::FitResponse&>(response).mutable_job(),
                     backend_.jobs.Submit(*std::move(task_)));
    return absl::OkStatus();
  }

 private:
  static absl::Status OutOfOrder() {
    return InvalidArgument("a Fit is one header and then only chunks");
  }

  absl::Status Begin(const v1::FitHeader& header) {
    RETURN_IF_ERROR(kvstore::CheckRequestId(header.request_id()));
    task_ = engine::FitTask{.model = header.model(),
                            .patch = header.spec(),
                            .replace = header.replace(),
                            .force = header.force(),
                            .memory = kvstore::MemoryCharge(backend_.catalog.memory()),
                            .key = {header.request_id()}};
    fingerprint_.Add(header);
    task_->WatchModel(backend_.catalog);
    return task_->CheckSettings(backend_.catalog);
  }

  // The first rows are checked against the model, so that a wrong stream ends early.
  absl::Status AddChunk(const v1::FitChunk& chunk) {
    ASSIGN_OR_RETURN(const engine::Inputs inputs, DecodeInputs(chunk));
    RETURN_IF_ERROR(task_->Add(inputs));
    return chunks_ == 1 ? task_->CheckSettings(backend_.catalog) : absl::OkStatus();
  }

  Backend backend_;
  std::optional<engine::FitTask> task_;
  Fingerprint fingerprint_;
  size_t chunks_ = 0;
};

absl::StatusOr<v1::Job> FindJob(const Backend& backend, const std::string& id) {
  return backend.board == nullptr ? backend.jobs.Get(id) : backend.board->Get(id);
}

}  // namespace

std::unique_ptr<Upload> OpenFit(const Backend& backend) {
  return std::make_unique<FitUpload>(backend);
}

absl::Status GetJob(const Backend& backend, const v1::GetJobRequest& request,
                    v1::GetJobResponse& response) {
  ASSIGN_OR_RETURN(*response.mutable_job(), FindJob(backend, request.id()));
  return absl::OkStatus();
}

absl::Status ListJobs(const Backend& backend, const v1::ListJobsRequest& request,
                      v1::ListJobsResponse& response) {
  ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs,
                   backend.board == nullptr ? backend.jobs.List() : backend.board->List());
  ASSIGN_OR_RETURN(const auto page, TakePage(jobs, &v1::Job::id, request, response));
  response.mutable_jobs()->Add(page.begin(), page.end());
  return absl::OkStatus();
}

absl::Status CancelJob(const Backend& backend, const v1::CancelJobRequest& request,
                       v1::CancelJobResponse& response) {
  // Another node's job comes here only if it has ended.
  const absl::StatusOr<v1::Job> own = backend.jobs.Cancel(request.id());
  ASSIGN_OR_RETURN(*response.mutable_job(), own.ok() ? own : FindJob(backend, request.id()));
  return absl::OkStatus();
}

}  // namespace factord::service
