#include "service/grpc/health.h"

#include <optional>
#include <utility>

#include "grpc/health/v1/health.pb.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

HealthCheckResponse HealthOf(bool known, bool ready) {
  HealthCheckResponse response;
  response.set_status(ready ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING);
  if (!known) response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  return response;
}

}  // namespace

class HealthService::CheckCall final : public GrpcCall {
 public:
  CheckCall(const GrpcServerParts& parts, grpc::CallbackServerContext& context,
            HealthService& health)
      : GrpcCall(parts, context), health_(health) {}

  void Start() override { Read(kMaxAnonymousBytes); }

 private:
  void OnMessage() override {
    const absl::Status status = Answer();
    status.ok() ? WriteAndFinish() : End(status);
  }

  absl::Status Answer() {
    HealthCheckRequest request;
    RETURN_IF_ERROR(ParseSmall(request));
    if (!health_.knows(request.service())) {
      return NotFound("there is no service {}", Quoted(request.service()));
    }
    const std::lock_guard lock(health_.mutex_);
    return Serialize(HealthOf(/*known=*/true, health_.ready_));
  }

  HealthService& health_;
};

// A Watch stream. It is in the service's `watches_` only while it is not writing.
class HealthService::WatchCall final : public GrpcCall {
 public:
  WatchCall(const GrpcServerParts& parts, grpc::CallbackServerContext& context,
            HealthService& health)
      : GrpcCall(parts, context), health_(health) {}

  void Start() override { Read(kMaxAnonymousBytes); }

  // Sends the status if it has changed, or else waits for a change. Needs the service's mutex.
  void Advance() {
    if (cancelled_) return End(Cancelled("the client had stopped watching"));
    const HealthCheckResponse response = HealthOf(known_, health_.ready_);
    if (std::exchange(sent_, response.status()) == response.status()) {
      health_.watches_.insert(this);
      return;
    }
    const absl::Status status = Serialize(response);
    status.ok() ? Write() : End(status);
  }

 private:
  void OnMessage() override {
    HealthCheckRequest request;
    if (const absl::Status status = ParseSmall(request); !status.ok()) return End(status);
    known_ = health_.knows(request.service());
    OnWritten();
  }

  void OnWritten() override {
    const std::lock_guard lock(health_.mutex_);
    Advance();
  }

  void OnCancel() override {
    const std::lock_guard lock(health_.mutex_);
    cancelled_ = true;
    if (health_.watches_.erase(this) > 0) Advance();
  }

  HealthService& health_;
  bool known_ = false;
  bool cancelled_ = false;
  std::optional<HealthCheckResponse::ServingStatus> sent_;
};

HealthService::HealthService(const GrpcServerParts& parts, std::set<std::string> services)
    : services_(std::move(services)) {
  const auto& protocol = *HealthCheckRequest::descriptor()->file()->service(0);
  Add(*protocol.FindMethodByName("Check"), [this, parts](grpc::CallbackServerContext& context) {
    return new CheckCall(parts, context, *this);
  });
  Add(*protocol.FindMethodByName("Watch"), [this, parts](grpc::CallbackServerContext& context) {
    return new WatchCall(parts, context, *this);
  });
}

void HealthService::SetReady(bool ready) {
  const std::lock_guard lock(mutex_);
  ready_ = ready;
  for (WatchCall* const watch : std::exchange(watches_, {})) watch->Advance();
}

}  // namespace factord::service
