#include "service/cluster/peers.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>  // For messages' serializers.
#include <grpcpp/support/sync_stream.h>

#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace

struct Peers::ActiveCall {
  CallOptions options;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  absl::Status cancel_reason;  // Guarded by the peers' mutex.
};

class Peers::RemoteUpload final : public Upload {
 public:
  RemoteUpload(Peers& peers, CallOptions options, const Method& method)
      : peers_(peers), call_(peers.Begin(std::move(options))), response_(method.response->New()) {
    // This opens the stream the way gRPC's generated stubs do.
    const grpc::internal::RpcMethod rpc(method.path.c_str(),
                                        grpc::internal::RpcMethod::CLIENT_STREAMING);
    writer_.reset(grpc::internal::ClientWriterFactory<Message>::Create(
        call_->channel.get(), rpc, &call_->context, response_.get()));
  }

  ~RemoteUpload() override {
    if (writer_ == nullptr) return;
    call_->context.TryCancel();
    End().IgnoreError();
  }

  absl::Status Add(const Message& request) override {
    if (writer_->Write(request)) return absl::OkStatus();
    const absl::Status status = End();
    return status.ok() ? Internal("the writer ended the stream early") : status;
  }

  absl::Status Finish(Message& response) override {
    writer_->WritesDone();
    RETURN_IF_ERROR(End());
    response.CopyFrom(*response_);
    return absl::OkStatus();
  }

 private:
  absl::Status End() {
    return peers_.End(call_, FromGrpc(std::exchange(writer_, nullptr)->Finish()));
  }

  Peers& peers_;
  const std::shared_ptr<ActiveCall> call_;
  const std::unique_ptr<Message> response_;
  std::unique_ptr<grpc::ClientWriter<Message>> writer_;
};

std::shared_ptr<grpc::Channel> Peers::Dial(const std::string& address) const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // So a new channel tries at once.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (tls_ == nullptr)
    return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                     arguments);
  const Tls::AsClient own = tls_->as_client();
  arguments.SetSslTargetNameOverride(own.name);
  return grpc::CreateCustomChannel(
      "dns:///" + address, grpc::SslCredentials({own.authorities, own.key, own.chain}), arguments);
}

std::shared_ptr<Peers::ActiveCall> Peers::Begin(CallOptions options) {
  auto call = std::make_shared<ActiveCall>();
  call->context.AddMetadata(kForwardedHeader, "1");
  // Only a token that has been accepted matters, and gRPC takes no other bytes in a header.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (!options.authorization.empty() && std::ranges::all_of(options.authorization, is_plain)) {
    call->context.AddMetadata("authorization", options.authorization);
  }
  call->options = std::move(options);

  const std::lock_guard lock(mutex_);
  Connection& connection = connections_[call->options.address];
  if (connection.channel == nullptr) connection.channel = Dial(call->options.address);
  connection.last_used = std::chrono::steady_clock::now();
  call->channel = connection.channel;
  calls_.insert(call);
  return call;
}

absl::Status Peers::End(const std::shared_ptr<ActiveCall>& call, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  calls_.erase(call);
  if (absl::IsCancelled(status) && !call->cancel_reason.ok()) return call->cancel_reason;
  if (!absl::IsUnavailable(status) && !absl::IsCancelled(status)) return status;
  const std::string& address = call->options.address;
  const auto connection = connections_.find(address);
  if (connection != connections_.end() && connection->second.channel == call->channel &&
      call->channel->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) {
    connections_.erase(connection);
  }
  return Unavailable(
      "the call went to node {}, which writes the model; if that has died, another takes over when "
      "its lease runs out: {}",
      Printable(address), MessageOf(status));
}

void Peers::Call(CallOptions options, const Method& method, const Message& request,
                 Message& response, std::function<void(const absl::Status&)> done) {
  const std::shared_ptr<ActiveCall> call = Begin(std::move(options));
  grpc::TemplatedGenericStub<Message, Message>(call->channel)
      .UnaryCall(&call->context, method.path, grpc::StubOptions(), &request, &response,
                 [this, call, done = std::move(done)](const grpc::Status& status) {
                   done(End(call, FromGrpc(status)));
                 });
}

std::unique_ptr<Upload> Peers::OpenUpload(CallOptions options, const Method& method) {
  return std::make_unique<RemoteUpload>(*this, std::move(options), method);
}

void Peers::Tick() {
  std::vector<std::shared_ptr<ActiveCall>> ended;
  {
    const std::lock_guard lock(mutex_);
    const auto long_ago = std::chrono::steady_clock::now() - std::chrono::minutes(1);
    std::erase_if(connections_,
                  [&](const auto& connection) { return connection.second.last_used < long_ago; });
    for (const std::shared_ptr<ActiveCall>& call : calls_) {
      call->cancel_reason.Update(call->options.check());
      if (!call->cancel_reason.ok()) ended.push_back(call);
    }
  }
  for (const std::shared_ptr<ActiveCall>& call : ended) call->context.TryCancel();
}

}  // namespace factord::service
