#include "service/grpc/service.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "service/cluster/peers.h"
#include "status/errors.h"
#include "status/refusal.h"

namespace factord::service {
namespace {

using grpc::CallbackServerContext;

// A call of the API. It checks the caller's role before it reads anything.
class ApiCall : public GrpcCall {
 public:
  ApiCall(const GrpcServerParts& parts, CallbackServerContext& context, const Method& method)
      : GrpcCall(parts, context), method_(method) {}

  void Start() final {
    Credentials credentials;
    for (const auto& [key, value] : context().client_metadata()) {
      if (key == "authorization") credentials.authorization = {value.data(), value.size()};
      if (key == kForwardedHeader) credentials.forwarded = true;
      if (key == "origin") credentials.origin.emplace(value.data(), value.size());
    }
    ticket_ = dispatcher().Authorize(method_, credentials, [this] { return peer(); });
    ticket_.ok() ? OnAuthorized() : GrpcCall::End(ticket_.status());
  }

 protected:
  virtual void OnAuthorized() = 0;

  const Method& method() const { return method_; }
  Ticket& ticket() { return *ticket_; }

 private:
  const Method& method_;
  absl::StatusOr<Ticket> ticket_;
};

class UnaryCall final : public ApiCall {
 public:
  using ApiCall::ApiCall;

  // Ends a call outside the dispatcher, and so counts the refusal itself.
  void End(const absl::Status& status) override {
    dispatcher().metrics().CountRefusal(status);
    GrpcCall::End(status);
  }

 private:
  class GrpcExchange final : public Exchange {
   public:
    explicit GrpcExchange(UnaryCall& call) : call_(call) {}

    bool may_run_inline() const override { return call_.is_small(); }
    size_t request_bytes() const override { return call_.message_bytes(); }

    absl::Status CheckWanted() const override {
      return WhyUnwanted(call_.context().deadline() < std::chrono::system_clock::now(),
                         call_.context().IsCancelled());
    }

    absl::Status Decode(Message& request) override {
      ASSIGN_OR_RETURN(const size_t parsed, call_.Parse(request));
      const auto& estimate_bytes = call_.method().estimate_bytes;
      return estimate_bytes ? call_.claim().ResizeForRequest(parsed + estimate_bytes(request))
                            : absl::OkStatus();
    }

    void Reply(const absl::Status& status, const Message& response) override {
      if (!status.ok()) return call_.GrpcCall::End(status);
      const absl::Status ready = call_.Serialize(response, call_.method().role == Role::kRead);
      ready.ok() ? call_.WriteAndFinish() : call_.End(ready);
    }

   private:
    UnaryCall& call_;
  };

  bool needs_role() const { return method().role != Role::kNone; }

  void OnAuthorized() override {
    Read(needs_role() ? proto::kMaxMessageBytes : kMaxAnonymousBytes);
  }

  void OnMessage() override {
    SetBusy(needs_role());
    dispatcher().Dispatch(std::move(ticket()), std::make_unique<GrpcExchange>(*this));
  }
};

// The base of both kinds of stream. A stream counts as busy throughout, since OpenStreams limits
// its waits.
class StreamCall : public ApiCall {
 public:
  StreamCall(const GrpcServerParts& parts, CallbackServerContext& context, const Method& method,
             OpenStreams& streams)
      : ApiCall(parts, context, method), streams_(streams) {}

  void End(const absl::Status& status) final {
    CloseStream(status);
    GrpcCall::End(status);
  }

 protected:
  virtual void DropHandler() = 0;

  void CloseStream(const absl::Status& status) {
    DropHandler();
    streams_.Remove(*this);
    dispatcher().EndStream(ticket(), status);
  }

  void ReadNext() { Read(proto::kMaxMessageBytes); }

  absl::StatusOr<std::unique_ptr<Message>> Receive() {
    std::unique_ptr<Message> request(method().request->New());
    RETURN_IF_ERROR(Parse(*request).status());
    dispatcher().Received(ticket(), *request);
    return request;
  }

 private:
  void OnAuthorized() final {
    SetBusy(true);
    absl::Status status = dispatcher().BeginStream(ticket());
    if (status.ok()) status = streams_.Add(*this);
    status.ok() ? ReadNext() : End(status);
  }

  OpenStreams& streams_;
};

// Reads a client stream one message at a time.
class UploadCall final : public StreamCall {
 public:
  using StreamCall::StreamCall;

 private:
  Upload& upload() {
    if (upload_ == nullptr) upload_ = dispatcher().OpenUpload(ticket());
    return *upload_;
  }

  Pool pool() { return upload().is_forwarded() ? Pool::kForward : method().pool; }

  void OnMessage() override {
    const auto add = [this] {
      ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, Receive());
      return upload().Add(*request);
    };
    dispatcher().Step(pool(), add, [this](const absl::Status& status) {
      status.ok() ? ReadNext() : End(status);
    });
  }

  // A read fails both when the stream ends and when it breaks, and IsCancelled
  // may lag behind it. Sending fails only on a broken stream.
  void OnNoMessage() override { StartSendInitialMetadata(); }

  void OnSendInitialMetadataDone(bool ok) override {
    if (!ok || context().IsCancelled()) return End(Cancelled("the stream broke off"));
    const auto finish = [this] {
      const std::unique_ptr<Message> response(method().response->New());
      RETURN_IF_ERROR(upload().Finish(*response));
      return Serialize(*response);
    };
    const auto reply = [this](const absl::Status& status) {
      if (!status.ok()) return End(status);
      CloseStream(status);
      WriteAndFinish();
    };
    dispatcher().Step(pool(), finish, reply, upload().lane());
  }

  void DropHandler() override { upload_.reset(); }

  std::unique_ptr<Upload> upload_;
};

// Writes a server stream, making each message only once the last has left.
class DownloadCall final : public StreamCall {
 public:
  using StreamCall::StreamCall;

 private:
  void OnMessage() override {
    const auto open = [this] {
      ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, Receive());
      request->DiscardUnknownFields();  // The handler keeps it, and the claim is for the replies.
      download_ = dispatcher().OpenDownload(ticket(), *request);
      return absl::OkStatus();
    };
    dispatcher().Step(Pool::kCompute, open, [this](const absl::Status& status) {
      status.ok() ? WriteNext() : End(status);
    });
  }

  void WriteNext() {
    const auto next = [this] {
      const std::unique_ptr<Message> response(method().response->New());
      ASSIGN_OR_RETURN(more_, download_->Next(*response));
      return Serialize(*response);
    };
    const auto send = [this](const absl::Status& status) {
      status.ok() && more_ ? Write() : End(status);
    };
    dispatcher().Step(method().pool, next, send, download_->lane());
  }

  void OnWritten() override {
    dispatcher().metrics().CountSent(method());
    WriteNext();
  }

  void DropHandler() override { download_.reset(); }

  std::unique_ptr<Download> download_;
  bool more_ = false;
};

}  // namespace

absl::Status OpenStreams::Add(GrpcCall& stream) {
  constexpr std::chrono::seconds kPatience{5};
  const std::lock_guard lock(mutex_);
  if (streams_.size() >= kMaxStreams) {
    const auto slowest = std::ranges::min_element(streams_, {}, &GrpcCall::waiting_since);
    if ((*slowest)->waiting_since() > Progress::Clock::now() - kPatience) {
      return Because(Refusal::kOverloaded,
                     ResourceExhausted("the server has its limit of {} streams; try again later",
                                       kMaxStreams));
    }
    (*slowest)->Cancel();
    streams_.erase(slowest);
  }
  streams_.insert(&stream);
  return absl::OkStatus();
}

void OpenStreams::Remove(GrpcCall& stream) {
  const std::lock_guard lock(mutex_);
  streams_.erase(&stream);
}

void AddApiMethod(const Method& method, const GrpcServerParts& parts, OpenStreams& streams,
                  GrpcService& service) {
  service.Add(*method.rpc, [&method, parts, &streams](CallbackServerContext& context) -> GrpcCall* {
    if (method.open_upload) return new UploadCall(parts, context, method, streams);
    if (method.open_download) return new DownloadCall(parts, context, method, streams);
    return new UnaryCall(parts, context, method);
  });
}

}  // namespace factord::service
