// The base classes of every call and service on the gRPC port.

#ifndef FACTORD_SERVICE_GRPC_CALL_H_
#define FACTORD_SERVICE_GRPC_CALL_H_

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "service/dispatch/dispatcher.h"
#include "service/grpc/connection.h"

namespace factord::service {

class GrpcGate;

// The parts of a server that all its calls use.
struct GrpcServerParts {
  Dispatcher& dispatcher;
  GrpcGate& gate;
};

// One gRPC call, whose messages count against the request budget. It deletes itself when done.
//
// Every call is registered as a bidirectional stream, which is the same on the wire. For any other
// kind, gRPC would read the first message before the server could check the token.
class GrpcCall : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                 public GrpcConnection::Reader {
 public:
  GrpcCall(const GrpcServerParts& parts, grpc::CallbackServerContext& context);
  ~GrpcCall() override;

  virtual void Start() = 0;
  void End(const absl::Status& status) override;

  // Returns when the call began to wait for its client, or time_point::max() if it is not waiting.
  Progress::Clock::time_point waiting_since() const { return waiting_since_; }
  void Cancel() { context_.TryCancel(); }

 protected:
  // A call that needs no token may send a message of up to this size.
  static constexpr size_t kMaxAnonymousBytes = 2 << 20;

  Dispatcher& dispatcher() const { return dispatcher_; }
  grpc::CallbackServerContext& context() const { return context_; }
  const std::string& peer() const { return peer_; }
  Claim& claim() { return claim_; }

  // While a call is busy, its connection is not closed to admit another.
  void SetBusy(bool busy);

  // Starts to read a message. OnMessage, OnNoMessage or End is called next.
  void Read(size_t max_bytes);
  virtual void OnMessage() = 0;
  virtual void OnNoMessage();

  // These act on the message that has been read. A small one may be parsed on gRPC's thread, and
  // ParseSmall refuses any other. Parse returns the bytes that the claim then holds.
  size_t message_bytes() const { return incoming_.Length(); }
  bool is_small() const { return is_small_; }
  absl::StatusOr<size_t> Parse(Message& request);
  absl::Status ParseSmall(Message& request);

  // Serialize prepares the message that Write or WriteAndFinish sends. With `may_refuse`, it fails
  // if the budget has no room. After Write, OnWritten or End is called.
  absl::Status Serialize(const Message& response, bool may_refuse = false);
  void Write();
  void WriteAndFinish();
  virtual void OnWritten() {}

 private:
  void OnReadDone(bool ok) final;
  void OnWriteDone(bool ok) final;
  void OnDone() final { delete this; }

  void AwaitReceipt();

  Dispatcher& dispatcher_;
  grpc::CallbackServerContext& context_;
  const std::string peer_;
  const std::shared_ptr<GrpcConnection> connection_;
  Claim claim_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  size_t max_bytes_ = 0;
  bool is_small_ = false;
  bool busy_ = false;
  std::atomic<Progress::Clock::time_point> waiting_since_ = Progress::Clock::time_point::max();
};

// Registers methods the way generated code registers raw callback methods. It must outlive the
// server that it is given to.
class GrpcService : public grpc::Service {
 public:
  using NewCall = std::function<GrpcCall*(grpc::CallbackServerContext&)>;

  void Add(const proto::Rpc& rpc, NewCall new_call);

 private:
  std::deque<std::string> paths_;  // gRPC keeps pointers to them.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_CALL_H_
