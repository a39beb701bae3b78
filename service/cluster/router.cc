#include "service/cluster/router.h"

#include "factord/v1/checkpoint_service.pb.h"
#include "factord/v1/model_service.pb.h"
#include "kvstore/base/name.h"
#include "kvstore/cluster/node.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

constexpr const char* kMayBeApplied = "it may be applied all the same";

bool HasRequestId(const Message& request) {
  const auto* const id = request.GetDescriptor()->FindFieldByName("request_id");
  return id != nullptr && !request.GetReflection()->GetString(request, id).empty();
}

class FreshDownload final : public Download {
 public:
  FreshDownload(Router& router, const Message& request, std::unique_ptr<Download> local)
      : router_(router), request_(request.New()), local_(std::move(local)) {
    request_->CopyFrom(request);
  }

  absl::StatusOr<bool> Next(Message& response) override {
    if (request_ != nullptr) RETURN_IF_ERROR(router_.CatchUp(*std::exchange(request_, nullptr)));
    return local_->Next(response);
  }

  std::string lane() const override { return local_->lane(); }

 private:
  Router& router_;
  std::unique_ptr<Message> request_;  // Until the first Next.
  const std::unique_ptr<Download> local_;
};

}  // namespace

class Router::RoutedUpload final : public Upload {
 public:
  RoutedUpload(Router& router, const Method& method, Origin origin, std::unique_ptr<Upload> local)
      : router_(router), method_(method), origin_(std::move(origin)), upload_(std::move(local)) {}

  absl::Status Add(const Message& request) override {
    if (!destination_) {
      // A Fit that could not be published is refused before it has run.
      if (writes()) RETURN_IF_ERROR(router_.cluster_.node().valkey().CheckWritable());
      ASSIGN_OR_RETURN(destination_, router_.Find(method_, request, origin_));
      if (!destination_->is_here()) {
        upload_ = router_.peers_.OpenUpload({destination_->address, origin_.authorization,
                                             std::bind_front(&Router::CheckRunning, &router_)},
                                            method_);
      }
    }
    // Opening the store keeps the lease of a model that does not exist yet.
    if (destination_->is_here() && !destination_->model.empty())
      router_.cluster_.node().Open(destination_->model);
    return upload_->Add(request);
  }

  absl::Status Finish(Message& response) override {
    RETURN_IF_ERROR(upload_->Finish(response));
    // The caller may ask any node about a new job.
    if (writes()) router_.board_.Post().IgnoreError();
    return absl::OkStatus();
  }

  std::string lane() const override { return upload_->lane(); }
  bool is_forwarded() const override { return destination_ && !destination_->is_here(); }

 private:
  bool writes() const { return method_.site == Site::kWriter; }

  Router& router_;
  const Method& method_;
  const Origin origin_;
  std::unique_ptr<Upload> upload_;
  std::optional<Destination> destination_;
};

absl::Status Router::CheckLag() const {
  const kvstore::cluster::Node& node = cluster_.node();
  const Clock::duration lag = node.lag();
  if (lag <= node.settings().max_lag) return absl::OkStatus();
  return Unavailable("the server has not caught up with Valkey for {} seconds",
                     lag / std::chrono::seconds(1));
}

absl::Status Router::CheckRunning() const {
  if (Clock::now() < give_up_at_.load()) return absl::OkStatus();
  return Unavailable("the server is shutting down, and had forwarded the call; {}", kMayBeApplied);
}

absl::Status Router::CatchUp(const Message& request) {
  const std::string model = ModelNamedBy(request);
  return model.empty() ? cluster_.Follow() : cluster_.Refresh(model);
}

// The handler finds an alias's model in the same way.
template <typename Request>
absl::StatusOr<std::string> Router::ModelBehind(const Request& request) {
  const std::string& name = request.model();
  if (catalog_.Find(name).ok() || !kvstore::CheckName("model", name).ok()) return name;
  RETURN_IF_ERROR(cluster_.Refresh(name));
  const auto target = catalog_.ResolveForWrite(name, {request.request_id()});
  if (absl::IsNotFound(target.status())) return name;
  RETURN_IF_ERROR(target.status());
  return target->model->name();
}

absl::StatusOr<std::string> Router::ModelToWrite(const Message& request) {
  if (const auto* train = dynamic_cast<const v1::TrainRequest*>(&request))
    return ModelBehind(*train);
  if (const auto* items = dynamic_cast<const v1::UpdateItemsRequest*>(&request)) {
    if (!items->details_from().empty()) RETURN_IF_ERROR(cluster_.Refresh(items->details_from()));
    return ModelBehind(*items);
  }
  if (const auto* forget = dynamic_cast<const v1::ForgetRequest*>(&request))
    return ModelBehind(*forget);
  if (const auto* fit = dynamic_cast<const v1::FitRequest*>(&request);
      fit != nullptr && !fit->header().details_from().empty())
    RETURN_IF_ERROR(cluster_.Refresh(fit->header().details_from()));
  if (const auto* restore = dynamic_cast<const v1::RestoreCheckpointRequest*>(&request)) {
    if (!restore->into().empty()) RETURN_IF_ERROR(cluster_.Refresh(restore->model()));
    return restore->into().empty() ? restore->model() : restore->into();
  }
  if (const auto* cancel = dynamic_cast<const v1::CancelJobRequest*>(&request)) {
    ASSIGN_OR_RETURN(const v1::Job job, board_.Get(cancel->id()));
    return engine::Unfinished(job) ? job.model() : "";
  }
  return ModelNamedBy(request);
}

absl::StatusOr<Router::Destination> Router::Find(const Method& method, const Message& request,
                                                 const Origin& origin) {
  // A repeat is acknowledged if it finds what its first try left, such as an alias or a checkpoint,
  // and that try may have fallen short. A model's stream needs no such care: a write stays pending
  // there until it is durable.
  if (method.role == Role::kAdmin && HasRequestId(request))
    RETURN_IF_ERROR(cluster_.node().valkey().ConfirmEarlierWrites());
  if (method.site != Site::kWriter) {
    RETURN_IF_ERROR(CatchUp(request));
    return Destination();
  }
  // A request that has no writer is answered here, usually with an error.
  ASSIGN_OR_RETURN(const std::string model, ModelToWrite(request));
  if (!kvstore::CheckName("model", model).ok()) return Destination();
  const bool may_create = method.role == Role::kAdmin;
  if (may_create || !catalog_.Find(model).ok()) RETURN_IF_ERROR(cluster_.Refresh(model));
  if (!may_create && !catalog_.Find(model).ok()) return Destination();

  kvstore::cluster::Node& node = cluster_.node();
  const std::shared_ptr<kvstore::cluster::ClusterStore> store = node.Open(model);
  if (origin.forwarded && store->IsWrittenElsewhere())
    store->writer_lease().Observe({});  // The sender may know better.
  ASSIGN_OR_RETURN(const std::string writer, store->Claim());
  if (writer == node.settings().address) return Destination{model};
  if (!origin.forwarded && !writer.empty()) return Destination{model, writer};
  return Unavailable("model {} is changing its writer; send the call again", Quoted(model));
}

void Router::Forward(const Destination& destination, const Method& method, const Origin& origin,
                     const Message& request, Message& response, const PendingCall& call) {
  auto check = [this, destination, &pending = *call, mismatches = 0]() mutable {
    if (const absl::Status wanted = pending.CheckWanted(); !wanted.ok()) {
      return absl::Status(
          wanted.code(),
          fmt::format("the caller stopped waiting for the writer; {}", kMayBeApplied));
    }
    // One mismatch is not enough, since it may be older than the lease that routed the call.
    mismatches =
        cluster_.node().WriterOf(destination.model) == destination.address ? 0 : mismatches + 1;
    if (mismatches < 2) return CheckRunning();
    return Unavailable(
        "node {} lost its lease to write model {} during the call; {}, so send it again with the "
        "same request_id",
        Printable(destination.address), Quoted(destination.model), kMayBeApplied);
  };
  peers_.Call({destination.address, origin.authorization, std::move(check)}, method, request,
              response, [call](const absl::Status& status) { call->End(status); });
}

std::unique_ptr<Upload> Router::Route(const Method& method, const Origin& origin,
                                      std::unique_ptr<Upload> local) {
  return std::make_unique<RoutedUpload>(*this, method, origin, std::move(local));
}

std::unique_ptr<Download> Router::Route(const Message& request, std::unique_ptr<Download> local) {
  return std::make_unique<FreshDownload>(*this, request, std::move(local));
}

}  // namespace factord::service
