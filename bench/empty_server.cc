// The limit for Score, Pull and Push: gRPC handlers that do no work, with replies of the same size.

#include <absl/synchronization/mutex.h>
#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <malloc.h>

#include <cstdio>

#include "factord/v1/kv_store_service.grpc.pb.h"
#include "factord/v1/model_service.grpc.pb.h"

namespace factord::bench {
namespace {

constexpr size_t kRowBytes = 64 * sizeof(float);

grpc::ServerUnaryReactor* Finish(grpc::CallbackServerContext* context) {
  grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
  reactor->Finish(grpc::Status::OK);
  return reactor;
}

class EmptyModels final : public v1::ModelService::CallbackService {
  grpc::ServerUnaryReactor* Score(grpc::CallbackServerContext* context,
                                  const v1::ScoreRequest* request,
                                  v1::ScoreResponse* response) override {
    response->mutable_scores()->Resize(request->items().ints_size(), 1);
    response->mutable_sources()->Resize(request->items().ints_size(), v1::SOURCE_LEARNED);
    response->set_version(1);
    return Finish(context);
  }
};

class EmptyTables final : public v1::KvStoreService::CallbackService {
  grpc::ServerUnaryReactor* Pull(grpc::CallbackServerContext* context,
                                 const v1::PullRequest* request,
                                 v1::PullResponse* response) override {
    response->add_rows()->mutable_raw()->resize(request->keys(0).ids().ints_size() * kRowBytes);
    response->set_version(1);
    return Finish(context);
  }

  grpc::ServerUnaryReactor* Push(grpc::CallbackServerContext* context,
                                 const v1::PushRequest* /*request*/,
                                 v1::PushResponse* response) override {
    response->set_version(1);
    return Finish(context);
  }
};

}  // namespace
}  // namespace factord::bench

int main() {
  // As factord does.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);

  factord::bench::EmptyModels models;
  factord::bench::EmptyTables tables;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&models)
                          .RegisterService(&tables)
                          .BuildAndStart();
  fmt::print("gRPC on 127.0.0.1:{}\n", port);
  std::fflush(stdout);
  server->Wait();
}
