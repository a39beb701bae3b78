#include "service/handlers/methods.h"

#include "service/handlers/checkpoints.h"
#include "service/handlers/evaluate.h"
#include "service/handlers/history.h"
#include "service/handlers/items.h"
#include "service/handlers/jobs.h"
#include "service/handlers/kserve/handlers.h"
#include "service/handlers/kserve/tensor.h"
#include "service/handlers/models.h"
#include "service/handlers/pulls.h"
#include "service/handlers/pushes.h"
#include "service/handlers/recommend.h"
#include "service/handlers/tables.h"
#include "service/handlers/tabular.h"

namespace factord::service {
namespace {

template <typename Request>
Method MethodFor(Role role, Pool pool) {
  const proto::Rpc& rpc = proto::RpcTaking(*Request::descriptor());
  return {&rpc,
          proto::PathOf(rpc),
          &Request::default_instance(),
          &proto::PrototypeOf(*rpc.output_type()),
          role,
          pool,
          role == Role::kWrite || role == Role::kAdmin ? Site::kWriter : Site::kAny};
}

Method Fresh(Method method) {
  method.site = Site::kFresh;
  return method;
}

template <typename Request>
Method WithEstimate(size_t (*estimate_bytes)(const Request&), Method method) {
  method.estimate_bytes = [estimate_bytes](const Message& request) {
    return estimate_bytes(static_cast<const Request&>(request));
  };
  return method;
}

// Estimates the extra memory of a push. Until its round ends, the server also holds a decoded and a
// summed copy.
template <typename Request>
size_t EstimatePushBytes(const Request& request) {
  return request.has_round() ? 2 * request.ByteSizeLong() : 0;
}

// Wraps a handler that answers at once.
template <typename Request, typename Response>
Method Unary(absl::Status (*handler)(const Context&, const Request&, Response&), Role role,
             Pool pool) {
  Method method = MethodFor<Request>(role, pool);
  method.handle = [handler](const Context& context, const Message& request, Message& response,
                            const PendingCall& call) {
    call->End(
        handler(context, static_cast<const Request&>(request), static_cast<Response&>(response)));
  };
  return method;
}

// Wraps a handler that blocks its thread while other long work on its model goes on.
template <typename Request, typename Response>
Method InLane(absl::Status (*handler)(const Context&, const Request&, Response&), Role role,
              Pool pool) {
  Method method = Unary(handler, role, pool);
  method.lane = [](const Message& request) { return static_cast<const Request&>(request).model(); };
  return method;
}

// Wraps a handler that may wait without blocking its thread. If it returns OK, it must end the call
// itself.
template <typename Request, typename Response>
Method Unary(absl::Status (*handler)(const Context&, const Request&, Response&, const PendingCall&),
             Role role, Pool pool) {
  Method method = MethodFor<Request>(role, pool);
  method.waits = true;
  method.handle = [handler](const Context& context, const Message& request, Message& response,
                            const PendingCall& call) {
    const absl::Status started = handler(context, static_cast<const Request&>(request),
                                         static_cast<Response&>(response), call);
    if (!started.ok()) call->End(started);
  };
  return method;
}

template <typename Request>
Method ClientStream(std::unique_ptr<Upload> (*open)(const Context&), Role role, Pool pool) {
  Method method = MethodFor<Request>(role, pool);
  method.open_upload = open;
  return method;
}

template <typename Request>
Method ServerStream(std::unique_ptr<Download> (*open)(const Context&, const Request&), Role role,
                    Pool pool) {
  Method method = MethodFor<Request>(role, pool);
  method.open_download = [open](const Context& context, const Message& request) {
    return open(context, static_cast<const Request&>(request));
  };
  return method;
}

}  // namespace

const std::vector<Method>& Methods() {
  using enum Role;
  static const std::vector<Method> methods = {
      InLane(CreateModel, kAdmin, Pool::kDisk),
      Fresh(Unary(GetModel, kRead, Pool::kInline)),
      Fresh(Unary(ListModels, kRead, Pool::kCompute)),
      Unary(UpdateModel, kAdmin, Pool::kCompute),
      InLane(DeleteModel, kAdmin, Pool::kDisk),
      Fresh(Unary(SetAlias, kAdmin, Pool::kDisk)),
      Unary(Score, kRead, Pool::kInline),
      Unary(Train, kWrite, Pool::kCompute),
      Unary(Recommend, kRead, Pool::kCompute),
      Fresh(ServerStream(OpenRecommendAll, kRead, Pool::kBulk)),
      Unary(SimilarItems, kRead, Pool::kCompute),
      Unary(UpdateItems, kWrite, Pool::kCompute),
      Unary(GetHistory, kRead, Pool::kCompute),
      InLane(Forget, kAdmin, Pool::kDisk),
      ClientStream<v1::FitRequest>(OpenFit, kAdmin, Pool::kCompute),
      Fresh(Unary(PlanModel, kRead, Pool::kCompute)),
      Fresh(Unary(GetJob, kRead, Pool::kInline)),
      Fresh(Unary(ListJobs, kRead, Pool::kInline)),
      Unary(CancelJob, kAdmin, Pool::kCompute),
      Fresh(ClientStream<v1::EvaluateRequest>(OpenEvaluate, kRead, Pool::kBulk)),

      Unary(CreateTable, kAdmin, Pool::kCompute),
      Unary(UpdateTable, kAdmin, Pool::kCompute),
      Unary(Assign, kWrite, Pool::kCompute),
      Unary(Pull, kRead, Pool::kCompute),  // A small request can have a large reply.
      WithEstimate(EstimatePushBytes<v1::PushRequest>, Unary(Push, kWrite, Pool::kCompute)),
      WithEstimate(EstimatePushBytes<v1::PushPullRequest>, Unary(PushPull, kWrite, Pool::kCompute)),
      Fresh(ServerStream(OpenPullAll, kRead, Pool::kBulk)),
      Unary(DeleteRows, kAdmin, Pool::kCompute),
      Unary(Barrier, kWrite, Pool::kCompute),

      InLane(SaveCheckpoint, kAdmin, Pool::kBulk),
      Fresh(Unary(ListCheckpoints, kRead, Pool::kDisk)),
      InLane(RestoreCheckpoint, kAdmin, Pool::kBulk),
      Fresh(Unary(DeleteCheckpoint, kAdmin, Pool::kDisk)),
      Fresh(ServerStream(OpenDownloadCheckpoint, kAdmin, Pool::kBulk)),
      ClientStream<v1::UploadCheckpointRequest>(OpenUploadCheckpoint, kAdmin, Pool::kBulk),

      Unary(ChooseColumns, kRead, Pool::kCompute),
      Unary(ParseColumn, kRead, Pool::kCompute),

      Unary(ServerLive, kNone, Pool::kInline),
      Unary(ServerReady, kNone, Pool::kInline),
      Unary(ServerMetadata, kRead, Pool::kInline),
      Fresh(Unary(ModelReady, kRead, Pool::kInline)),
      Unary(ModelMetadata, kRead, Pool::kInline),
      WithEstimate(EstimateTensorBytes, Unary(ModelInfer, kRead, Pool::kInline)),
  };
  return methods;
}

std::string ModelNamedBy(const Message& request) {
  const auto& fields = *request.GetReflection();
  if (const auto* const model = request.GetDescriptor()->FindFieldByName("model")) {
    return fields.GetString(request, model);
  }
  const auto* const header = request.GetDescriptor()->FindFieldByName("header");
  return header == nullptr ? "" : ModelNamedBy(fields.GetMessage(request, header));
}

}  // namespace factord::service
