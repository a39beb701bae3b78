#include "service/handlers/evaluate.h"

#include <set>
#include <vector>

#include "engine/model/comparison.h"
#include "kvstore/base/bounds.h"
#include "service/rpc/codec.h"
#include "status/errors.h"

namespace factord::service {
namespace {

class EvaluateUpload final : public Upload {
 public:
  explicit EvaluateUpload(const Context& context) : context_(context) {}

  absl::Status Add(const Message& message) override {
    const auto& request = static_cast<const v1::EvaluateRequest&>(message);
    if (comparison_.empty() && request.has_header()) return Begin(request.header());
    if (comparison_.empty() || !request.has_chunk()) return OutOfOrder();
    ASSIGN_OR_RETURN(const engine::Inputs rows, DecodeInputs(request.chunk()));
    return comparison_.Add(rows);
  }

  absl::Status Finish(Message& response) override {
    if (comparison_.empty()) return OutOfOrder();
    const auto check_ready = [this] {
      return context_.is_ready() ? absl::OkStatus() : Unavailable("the server is not ready");
    };
    ASSIGN_OR_RETURN(static_cast<v1::EvaluateResponse&>(response), comparison_.Finish(check_ready));
    return absl::OkStatus();
  }

  // Returns one lane for all evaluations, so that they cannot take every thread that checkpoints
  // need.
  std::string lane() const override { return "(evaluations)"; }

 private:
  static absl::Status OutOfOrder() {
    return InvalidArgument("an Evaluate is one header and then only chunks");
  }

  absl::Status Begin(const v1::EvaluateHeader& header) {
    RETURN_IF_ERROR(kvstore::CheckBetween("the number of others", header.others_size(), 0,
                                          engine::Comparison::kMaxModels - 1));
    std::vector<std::string> names = {header.model()};
    names.insert(names.end(), header.others().begin(), header.others().end());
    std::set<v1::Task> tasks;
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const auto model, context_.catalog.Resolve(name));
      ASSIGN_OR_RETURN(auto evaluation,
                       engine::Evaluation::Open(model, header, context_.catalog.directory().root(),
                                                context_.catalog.memory()));
      tasks.insert(evaluation->task());
      comparison_.AddModel(name, std::move(evaluation));
    }
    if (tasks.size() == 1) return absl::OkStatus();
    return InvalidArgument(
        "some of the models rank and some predict labels, so they have no measure in common");
  }

  Context context_;
  engine::Comparison comparison_;
};

}  // namespace

std::unique_ptr<Upload> OpenEvaluate(const Context& context) {
  return std::make_unique<EvaluateUpload>(context);
}

}  // namespace factord::service
