#include "service/evaluate_handler.h"

#include "engine/evaluation.h"
#include "service/codec.h"
#include "status/errors.h"

namespace factord::service {
namespace {

class EvaluateUpload final : public Upload {
 public:
  explicit EvaluateUpload(const Backend& backend) : backend_(backend) {}

  absl::Status Add(const Message& message) override {
    const auto& request = static_cast<const v1::EvaluateRequest&>(message);
    if (evaluation_ == nullptr && request.has_header()) return Begin(request.header());
    if (evaluation_ == nullptr || !request.has_chunk()) return OutOfOrder();
    ASSIGN_OR_RETURN(const engine::Inputs rows, DecodeInputs(request.chunk()));
    return evaluation_->Add(rows);
  }

  absl::Status Finish(Message& response) override {
    if (evaluation_ == nullptr) return OutOfOrder();
    const auto check_ready = [this] {
      return backend_.is_ready() ? absl::OkStatus() : Unavailable("the server is not ready");
    };
    ASSIGN_OR_RETURN(static_cast<v1::EvaluateResponse&>(response),
                     evaluation_->Finish(check_ready));
    return absl::OkStatus();
  }

  // All of them share one, so that they cannot take every thread that checkpoints need.
  std::string lane() const override { return "(evaluations)"; }

 private:
  static absl::Status OutOfOrder() {
    return InvalidArgument("an Evaluate is one header and then only chunks");
  }

  absl::Status Begin(const v1::EvaluateHeader& header) {
    ASSIGN_OR_RETURN(auto model, backend_.catalog.Resolve(header.model()));
    ASSIGN_OR_RETURN(evaluation_,
                     engine::Evaluation::Open(std::move(model), backend_.catalog.memory()));
    return absl::OkStatus();
  }

  Backend backend_;
  std::unique_ptr<engine::Evaluation> evaluation_;
};

}  // namespace

std::unique_ptr<Upload> OpenEvaluate(const Backend& backend) {
  return std::make_unique<EvaluateUpload>(backend);
}

}  // namespace factord::service
