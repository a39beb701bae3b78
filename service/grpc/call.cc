#include "service/grpc/call.h"

#include <grpcpp/impl/codegen/proto_utils.h>  // For messages' serializers.
#include <grpcpp/impl/codegen/server_callback_handlers.h>

#include <optional>
#include <utility>

#include "service/grpc/gate.h"
#include "service/grpc/message.h"
#include "status/errors.h"

namespace factord::service {
namespace {

// A larger message could hold up the other calls on gRPC's thread.
constexpr size_t kMaxSmallBytes = 16 << 10;

}  // namespace

GrpcCall::GrpcCall(const GrpcServerParts& parts, grpc::CallbackServerContext& context)
    : dispatcher_(parts.dispatcher),
      context_(context),
      peer_(PeerFromUri(context.peer())),
      connection_(parts.gate.BeginCall(peer_)),
      claim_(dispatcher_.budget()) {}

GrpcCall::~GrpcCall() { connection_->EndCall(); }

void GrpcCall::SetBusy(bool busy) {
  if (std::exchange(busy_, busy) != busy) connection_->SetCallBusy(busy);
}

void GrpcCall::End(const absl::Status& status) {
  SetBusy(false);
  claim_.Release();
  Finish({static_cast<grpc::StatusCode>(status.code()), MessageOf(status)});
}

void GrpcCall::Read(size_t max_bytes) {
  max_bytes_ = max_bytes;
  claim_.Release();
  waiting_since_ = Progress::Clock::now();
  // The call may be gone before BeginRead returns.
  const std::shared_ptr<GrpcConnection> connection = connection_;
  connection->BeginRead(*this, max_bytes, [this] { StartRead(&incoming_); });
}

void GrpcCall::OnReadDone(bool ok) {
  const size_t bytes = message_bytes();
  if (!connection_->EndRead(*this, ok ? std::optional(bytes) : std::nullopt)) {
    return incoming_.Clear();
  }
  waiting_since_ = Progress::Clock::time_point::max();
  if (!ok) return OnNoMessage();
  const absl::Status held =
      bytes <= max_bytes_
          ? claim_.Resize(bytes)
          : ResourceExhausted("the message has {} bytes, and the limit is {}", bytes, max_bytes_);
  if (!held.ok()) {
    incoming_.Clear();
    return End(held);
  }
  is_small_ = bytes <= kMaxSmallBytes && Decompress(incoming_, kMaxSmallBytes, claim_).ok();
  OnMessage();
}

void GrpcCall::OnNoMessage() {
  End(context_.IsCancelled() ? Cancelled("the call broke off")
                             : InvalidArgument("the call ended without a request"));
}

absl::StatusOr<size_t> GrpcCall::Parse(Message& request) {
  grpc::ByteBuffer bytes;  // Is freed even if it is refused.
  bytes.Swap(&incoming_);
  return ParseRequest(bytes, claim_, request);
}

absl::Status GrpcCall::ParseSmall(Message& request) {
  if (is_small_) return Parse(request).status();
  return ResourceExhausted("the message is over the limit of {} bytes", kMaxSmallBytes);
}

absl::Status GrpcCall::Serialize(const Message& response, bool may_refuse) {
  incoming_.Clear();
  RETURN_IF_ERROR(claim_.ResizeForReply(response.ByteSizeLong(), may_refuse));
  bool own_buffer = false;
  const grpc::Status status =
      grpc::SerializationTraits<Message>::Serialize(response, &outgoing_, &own_buffer);
  return status.ok() ? absl::OkStatus() : Internal("a reply could not be serialized");
}

// Lets the budget evict a large reply that the client is slow to take. Eviction closes the
// connection, since cancelling the call would not free a reply that is stuck in the socket.
void GrpcCall::AwaitReceipt() {
  waiting_since_ = Progress::Clock::now();
  if (outgoing_.Length() <= kMaxSmallBytes) return claim_.Release();  // The connection's has it.
  connection_->progress().Restart();
  claim_.AwaitClient(connection_->progress(), [this] {
    dispatcher_.metrics().CountRefusal(Refusal::kOverloaded);
    connection_->Close();
  });
}

void GrpcCall::Write() {
  AwaitReceipt();
  StartWrite(&outgoing_);
}

void GrpcCall::WriteAndFinish() {
  SetBusy(false);
  AwaitReceipt();
  StartWriteAndFinish(&outgoing_, grpc::WriteOptions(), grpc::Status::OK);
}

void GrpcCall::OnWriteDone(bool ok) {
  waiting_since_ = Progress::Clock::time_point::max();
  outgoing_.Clear();
  claim_.Release();
  ok ? OnWritten() : End(Cancelled("the stream broke off"));
}

// This uses grpc::internal because the public alternative, a generic service, looks up the method
// again for each call.
void GrpcService::Add(const proto::Rpc& rpc, NewCall new_call) {
  const int index = static_cast<int>(paths_.size());
  AddMethod(new grpc::internal::RpcServiceMethod(paths_.emplace_back(proto::PathOf(rpc)).c_str(),
                                                 grpc::internal::RpcMethod::BIDI_STREAMING,
                                                 nullptr));
  MarkMethodRawCallback(index,
                        new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
                            [new_call = std::move(new_call)](grpc::CallbackServerContext* context) {
                              GrpcCall* const call = new_call(*context);
                              call->Start();
                              return call;
                            }));
}

}  // namespace factord::service
