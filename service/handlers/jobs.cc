#include "service/handlers/jobs.h"

#include <optional>

#include "engine/data/spec.h"
#include "engine/fit/plan.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "service/rpc/codec.h"
#include "service/rpc/pages.h"
#include "service/rpc/request_key.h"
#include "status/errors.h"

namespace factord::service {
namespace {

class FitUpload final : public Upload {
 public:
  explicit FitUpload(const Context& context) : context_(context) {}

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
                     context_.jobs.Submit(*std::move(task_)));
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
                            .memory = kvstore::MemoryCharge(context_.catalog.memory()),
                            .key = {header.request_id()}};
    fingerprint_.Add(header);
    task_->WatchModel(context_.catalog);
    if (!header.details_from().empty()) {
      ASSIGN_OR_RETURN(const auto other,
                       Within("details_from", context_.catalog.Resolve(header.details_from())));
      RETURN_IF_ERROR(task_->CopyDetailsOf(*other));
    }
    return task_->CheckSettings(context_.catalog);
  }

  // Adds a chunk. It checks the first rows against the model, so that a wrong stream ends early.
  absl::Status AddChunk(const v1::FitChunk& chunk) {
    RETURN_IF_ERROR(task_->AddDetails(chunk.details()));
    if (!chunk.details().empty() && !chunk.has_users() && chunk.inputs().empty())
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const engine::Inputs inputs, DecodeInputs(chunk));
    RETURN_IF_ERROR(task_->Add(inputs));
    return std::exchange(has_rows_, true) ? absl::OkStatus()
                                          : task_->CheckSettings(context_.catalog);
  }

  Context context_;
  std::optional<engine::FitTask> task_;
  Fingerprint fingerprint_;
  size_t chunks_ = 0;
  bool has_rows_ = false;
};

// Returns an empty spec for a model that does not exist.
absl::StatusOr<v1::ModelSpec> PresentSpec(const Context& context, const std::string& name) {
  if (name.empty()) return v1::ModelSpec();
  const auto model = context.catalog.Find(name);
  if (absl::IsNotFound(model.status())) return v1::ModelSpec();
  RETURN_IF_ERROR(model.status());
  ASSIGN_OR_RETURN(const kvstore::ReadView view, (*model)->store().Read());
  return engine::ParseSettings(view.settings());
}

absl::StatusOr<v1::Job> FindJob(const Context& context, const std::string& id) {
  return context.cluster.find_job ? context.cluster.find_job(id) : context.jobs.Get(id);
}

}  // namespace

std::unique_ptr<Upload> OpenFit(const Context& context) {
  return std::make_unique<FitUpload>(context);
}

absl::Status PlanModel(const Context& context, const v1::PlanModelRequest& request,
                       v1::PlanModelResponse& response) {
  if (!request.tables().empty()) {
    engine::TableShapes tables;
    for (const v1::Table& table : request.tables()) tables[table.name()] = table;
    *response.mutable_spec() = engine::RecognizeKind(tables);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::ModelSpec old, request.has_imported()
                                                ? engine::ResolveSpec(request.imported())
                                                : PresentSpec(context, request.model()));
  ASSIGN_OR_RETURN(*response.mutable_spec(),
                   engine::SpecAfterFit(old, request.spec(), request.features()));
  *response.mutable_row_form() = engine::FamilyOf(response.spec()).RowFormOf(response.spec());
  return absl::OkStatus();
}

absl::Status GetJob(const Context& context, const v1::GetJobRequest& request,
                    v1::GetJobResponse& response) {
  ASSIGN_OR_RETURN(*response.mutable_job(), FindJob(context, request.id()));
  return absl::OkStatus();
}

absl::Status ListJobs(const Context& context, const v1::ListJobsRequest& request,
                      v1::ListJobsResponse& response) {
  ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs,
                   context.cluster.list_jobs ? context.cluster.list_jobs() : context.jobs.List());
  ASSIGN_OR_RETURN(const auto page, TakePage(jobs, &v1::Job::id, request, response));
  response.mutable_jobs()->Add(page.begin(), page.end());
  return absl::OkStatus();
}

absl::Status CancelJob(const Context& context, const v1::CancelJobRequest& request,
                       v1::CancelJobResponse& response) {
  // Another node's job comes here only if it has ended.
  const absl::StatusOr<v1::Job> own = context.jobs.Cancel(request.id());
  ASSIGN_OR_RETURN(*response.mutable_job(), own.ok() ? own : FindJob(context, request.id()));
  return absl::OkStatus();
}

}  // namespace factord::service
