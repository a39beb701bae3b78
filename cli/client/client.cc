#include "cli/client/client.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>  // For messages' serializers.

#include <chrono>
#include <random>
#include <thread>

#include "proto/rpcs.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

using std::chrono::system_clock;

// A blocking call of any RPC. Its methods return whether the call is still open.
class Stream {
 public:
  Stream(const std::shared_ptr<grpc::Channel>& channel, const std::string& token,
         const Message& request)
      : call_(grpc::TemplatedGenericStub<Message, Message>(channel).PrepareCall(
            &context_, proto::PathOf(proto::RpcTaking(*request.GetDescriptor())), &queue_)) {
    if (!token.empty()) context_.AddMetadata("authorization", "Bearer " + token);
    call_->StartCall(this);
    Wait();
  }

  ~Stream() {
    if (!finished_) {
      context_.TryCancel();
      Finish();
    }
    queue_.Shutdown();
    Wait();
  }

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  bool Write(const Message& request) {
    call_->Write(request, this);
    return Wait();
  }

  bool EndWrites() {
    call_->WritesDone(this);
    return Wait();
  }

  bool Read(Message& response) {
    call_->Read(&response, this);
    return Wait();
  }

  grpc::Status Finish() {
    grpc::Status status;
    call_->Finish(&status, this);
    Wait();
    finished_ = true;
    return status;
  }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<Message, Message>> call_;
  bool finished_ = false;
};

// Returns advice for a failed connection, or null if nothing listens at the address. gRPC gives
// the cause only as text.
const char* AdviceOn(const ClientOptions& options, const std::string& failure) {
  const auto says = [&](const char* words) { return failure.find(words) != std::string::npos; };
  if (options.server.starts_with("http://") || options.server.starts_with("https://")) {
    return "write HOST:PORT, with no https:// or http://";
  }
  if (says("Connection refused") || says("Failed to connect") || says("DNS resolution"))
    return nullptr;
  if (!options.credentials.tls) return "give its gRPC address, and --tls or --ca if it uses TLS";
  if (says("ALPN")) return "give its gRPC address, and not the one for HTTP";
  if (says("empty address list")) return "check that --key is the key of --cert";
  return "check that it uses TLS, that --ca and --server-name fit its certificate, whether it asks "
         "for --cert and --key, and that no certificate has run out";
}

}  // namespace

std::string NewRequestId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Client::Client(const ClientOptions& options) : options_(options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(proto::kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);            // Or even loopback would go to one.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);  // Also how long connecting may take.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Pings end a call whose server's machine has vanished.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const Credentials& credentials = options.credentials;
  if (!credentials.server_name.empty()) arguments.SetSslTargetNameOverride(credentials.server_name);
  channel_ = grpc::CreateCustomChannel(
      options.server,
      credentials.tls
          ? grpc::SslCredentials({credentials.ca, credentials.key, credentials.certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

bool Client::Connect() const {
  while (true) {
    const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/true);
    if (state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING) {
      return state == GRPC_CHANNEL_READY;
    }
    channel_->WaitForStateChange(state, system_clock::now() + std::chrono::seconds(1));
  }
}

absl::Status Client::ToStatus(const grpc::Status& status) const {
  // gRPC's own answer to a call that reaches a server just as it stops.
  const bool stopped = status.error_code() == grpc::StatusCode::CANCELLED;
  if (!stopped && (status.error_code() != grpc::StatusCode::UNAVAILABLE ||
                   channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY)) {
    return {static_cast<absl::StatusCode>(status.error_code()), Printable(status.error_message())};
  }
  if (reached_) return Unavailable("the server at {} has gone away", Printable(options_.server));
  if (const char* advice = AdviceOn(options_, status.error_message())) {
    return Unavailable("cannot reach a server at {}: {} ({})", Printable(options_.server), advice,
                       Printable(status.error_message()));
  }
  return Unavailable(
      "cannot reach a server at {}; start one with `factord serve`, or give its gRPC address with "
      "--server",
      Printable(options_.server));
}

absl::Status Client::Retry(bool repeatable, const std::function<absl::Status()>& attempt) const {
  reached_ = reached_ || Connect();
  absl::Status status = attempt();
  if (!absl::IsUnavailable(status) || !repeatable || !reached_ || options_.retry_seconds == 0) {
    return status;
  }
  fmt::print(stderr, "{}; trying again for up to {} s\n", MessageOf(status),
             options_.retry_seconds);
  const auto deadline = system_clock::now() + std::chrono::seconds(options_.retry_seconds);
  while (absl::IsUnavailable(status) && system_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (channel_->WaitForConnected(deadline)) status = attempt();
  }
  return status;
}

absl::Status Client::Call(const Message& request, Message& response) const {
  const auto* const id = request.GetDescriptor()->FindFieldByName("request_id");
  std::unique_ptr<Message> with_id;
  if (id != nullptr && !request.GetReflection()->HasField(request, id)) {
    with_id.reset(request.New());
    with_id->CopyFrom(request);
    with_id->GetReflection()->SetString(with_id.get(), id, NewRequestId());
  }
  return Retry(/*repeatable=*/true, [&] {
    return Upload(with_id != nullptr ? *with_id : request, response, [] { return false; });
  });
}

absl::Status Client::Upload(const Message& request, Message& response,
                            const std::function<absl::StatusOr<bool>()>& refill) const {
  Stream stream(channel_, options_.credentials.token, request);
  // A write fails once the server has refused the stream, and Finish says why.
  while (stream.Write(request)) {
    ASSIGN_OR_RETURN(const bool more, refill());
    if (more) continue;
    stream.EndWrites();
    break;
  }
  stream.Read(response);
  return ToStatus(stream.Finish());
}

absl::Status Client::Download(const Message& request, Message& response,
                              const std::function<absl::Status()>& take) const {
  Stream stream(channel_, options_.credentials.token, request);
  if (stream.Write(request)) stream.EndWrites();
  while (stream.Read(response)) RETURN_IF_ERROR(take());
  return ToStatus(stream.Finish());
}

absl::StatusOr<v1::Model> GetModel(const Client& client, const std::string& name) {
  v1::GetModelRequest request;
  request.set_model(name);
  ASSIGN_OR_RETURN(auto response, client.Call<v1::GetModelResponse>(request));
  return std::move(*response.mutable_model());
}

}  // namespace factord::cli
