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

struct Peers::Flight {
  Errand errand;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  absl::Status why_ended;  // Guarded by the peers' mutex.
};

class Peers::RemoteUpload final : public Upload {
 public:
  RemoteUpload(Peers& peers, Errand errand, const Method& method)
      : peers_(peers), flight_(peers.Begin(std::move(errand))), response_(method.response->New()) {
    // As generated code does it.
    const grpc::internal::RpcMethod rpc(method.path.c_str(),
                                        grpc::internal::RpcMethod::CLIENT_STREAMING);
    writer_.reset(grpc::internal::ClientWriterFactory<Message>::Create(
        flight_->channel.get(), rpc, &flight_->context, response_.get()));
  }

  ~RemoteUpload() override {
    if (writer_ == nullptr) return;
    flight_->context.TryCancel();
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
    return peers_.End(flight_, FromGrpc(std::exchange(writer_, nullptr)->Finish()));
  }

  Peers& peers_;
  const std::shared_ptr<Flight> flight_;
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

std::shared_ptr<Peers::Flight> Peers::Begin(Errand errand) {
  auto flight = std::make_shared<Flight>();
  flight->context.AddMetadata(kForwardedHeader, "1");
  // Only a token that has been accepted matters, and gRPC takes no other bytes in a header.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (!errand.authorization.empty() && std::ranges::all_of(errand.authorization, is_plain)) {
    flight->context.AddMetadata("authorization", errand.authorization);
  }
  flight->errand = std::move(errand);

  const std::lock_guard lock(mutex_);
  Line& line = lines_[flight->errand.address];
  if (line.channel == nullptr) line.channel = Dial(flight->errand.address);
  line.used = std::chrono::steady_clock::now();
  flight->channel = line.channel;
  flights_.insert(flight);
  return flight;
}

absl::Status Peers::End(const std::shared_ptr<Flight>& flight, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  flights_.erase(flight);
  if (absl::IsCancelled(status) && !flight->why_ended.ok()) return flight->why_ended;
  if (!absl::IsUnavailable(status) && !absl::IsCancelled(status)) return status;
  const std::string& address = flight->errand.address;
  const auto line = lines_.find(address);
  if (line != lines_.end() && line->second.channel == flight->channel &&
      flight->channel->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) {
    lines_.erase(line);
  }
  return Unavailable(
      "the call went to node {}, which writes the model; if that has died, another takes over when "
      "its lease runs out: {}",
      Printable(address), MessageOf(status));
}

void Peers::Call(Errand errand, const Method& method, const Message& request, Message& response,
                 std::function<void(const absl::Status&)> done) {
  const std::shared_ptr<Flight> flight = Begin(std::move(errand));
  grpc::TemplatedGenericStub<Message, Message>(flight->channel)
      .UnaryCall(&flight->context, method.path, grpc::StubOptions(), &request, &response,
                 [this, flight, done = std::move(done)](const grpc::Status& status) {
                   done(End(flight, FromGrpc(status)));
                 });
}

std::unique_ptr<Upload> Peers::OpenUpload(Errand errand, const Method& method) {
  return std::make_unique<RemoteUpload>(*this, std::move(errand), method);
}

void Peers::Tick() {
  std::vector<std::shared_ptr<Flight>> ended;
  {
    const std::lock_guard lock(mutex_);
    const auto long_ago = std::chrono::steady_clock::now() - std::chrono::minutes(1);
    std::erase_if(lines_, [&](const auto& line) { return line.second.used < long_ago; });
    for (const std::shared_ptr<Flight>& flight : flights_) {
      flight->why_ended.Update(flight->errand.check());
      if (!flight->why_ended.ok()) ended.push_back(flight);
    }
  }
  for (const std::shared_ptr<Flight>& flight : ended) flight->context.TryCancel();
}

}  // namespace factord::service
