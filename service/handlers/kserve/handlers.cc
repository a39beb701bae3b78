#include "service/handlers/kserve/handlers.h"

#include "kvstore/base/floats.h"
#include "service/handlers/kserve/inputs.h"
#include "service/handlers/models.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

constexpr const char* kPlatform = "factord";
constexpr const char* kScores = "scores";
constexpr const char* kFallback = "fallback";

absl::Status CheckVersion(const std::string& wanted, uint64_t version) {
  if (wanted.empty() || wanted == std::to_string(version)) return absl::OkStatus();
  return NotFound(
      "the model is at version {}, and not {}; leave the version empty, since each "
      "write raises it",
      version, Quoted(wanted));
}

// A model's graph at its current version. It holds no lock.
struct ServedGraph {
  static absl::StatusOr<ServedGraph> Find(const Context& context, const std::string& name,
                                          const std::string& version,
                                          const std::string& bucket = {}) {
    ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(name));
    ServedGraph served{model->name()};
    RETURN_IF_ERROR(model->store().ReadRows(context.ToRead(), [&](const kvstore::ReadView& view) {
      served.version = view.version();
      RETURN_IF_ERROR(CheckVersion(version, served.version));
      ASSIGN_OR_RETURN(served.learner, model->LearnerAt(view));
      return absl::OkStatus();
    }));
    ASSIGN_OR_RETURN(served.graph, served.learner->FindRequestGraph(bucket));
    return served;
  }

  bool has_columns() const { return !learner->encoder().fields().empty(); }

  std::string model;
  uint64_t version = 0;
  std::shared_ptr<const engine::Learner> learner;  // Owns the graph.
  const engine::Graph* graph = nullptr;
};

// Describes an output tensor, in a metadata response or an inference response.
template <typename Tensor>
void DescribeOutput(const std::string& name, int64_t examples, size_t width, Tensor& tensor) {
  tensor.set_name(name);
  tensor.set_datatype(name == kScores ? "FP32" : "BOOL");
  tensor.add_shape(examples);
  if (name == kScores && width > 1) tensor.add_shape(static_cast<int64_t>(width));
}

absl::StatusOr<std::vector<std::string>> WantedOutputs(
    const inference::ModelInferRequest& request) {
  std::vector<std::string> names;
  for (const auto& output : request.outputs()) {
    if (output.name() != kScores && output.name() != kFallback) {
      return InvalidArgument("there is no output {}; ask for {} or {}", Quoted(output.name()),
                             kScores, kFallback);
    }
    if (std::ranges::count(names, output.name()) > 0) {
      return InvalidArgument("the output {} is asked for twice", Quoted(output.name()));
    }
    names.push_back(output.name());
  }
  if (names.empty()) names = {kScores, kFallback};
  return names;
}

absl::StatusOr<std::string> BucketOf(const inference::ModelInferRequest& request) {
  const auto found = request.parameters().find("bucket");
  if (found == request.parameters().end()) return "";
  if (found->second.has_string_param()) return found->second.string_param();
  return InvalidArgument("the parameter bucket must be a string");
}

std::string RawOutput(const std::string& name, const v1::ScoreResponse& scored) {
  if (name == kScores) {
    return std::string(kvstore::AsBytes(std::span(scored.scores().data(), scored.scores_size())));
  }
  std::string flags;
  for (const int source : scored.sources())
    flags += static_cast<char>(source == v1::SOURCE_FALLBACK);
  return flags;
}

}  // namespace

absl::Status ServerLive(const Context& /*context*/, const inference::ServerLiveRequest& /*request*/,
                        inference::ServerLiveResponse& response) {
  response.set_live(true);
  return absl::OkStatus();
}

absl::Status ServerReady(const Context& context, const inference::ServerReadyRequest& /*request*/,
                         inference::ServerReadyResponse& response) {
  response.set_ready(context.is_ready());
  return absl::OkStatus();
}

absl::Status ServerMetadata(const Context& /*context*/,
                            const inference::ServerMetadataRequest& /*request*/,
                            inference::ServerMetadataResponse& response) {
  response.set_name(kPlatform);
  response.set_version(FACTORD_VERSION);
  return absl::OkStatus();
}

absl::Status ModelReady(const Context& context, const inference::ModelReadyRequest& request,
                        inference::ModelReadyResponse& response) {
  response.set_ready(ServedGraph::Find(context, request.name(), request.version()).ok());
  return absl::OkStatus();
}

absl::Status ModelMetadata(const Context& context, const inference::ModelMetadataRequest& request,
                           inference::ModelMetadataResponse& response) {
  ASSIGN_OR_RETURN(const ServedGraph served,
                   ServedGraph::Find(context, request.name(), request.version()));
  response.set_name(served.model);
  response.add_versions(std::to_string(served.version));
  response.set_platform(kPlatform);
  served.has_columns() ? DescribeColumns(served.learner->spec().schema(), response)
                       : DescribeInputs(*served.graph, response);
  for (const char* name : {kScores, kFallback}) {
    DescribeOutput(name, -1, served.graph->output_width(), *response.add_outputs());
  }
  return absl::OkStatus();
}

absl::Status ModelInfer(const Context& context, const inference::ModelInferRequest& request,
                        inference::ModelInferResponse& response) {
  v1::ScoreRequest asked;
  ASSIGN_OR_RETURN(*asked.mutable_bucket(), BucketOf(request));
  ASSIGN_OR_RETURN(const std::vector<std::string> outputs, WantedOutputs(request));
  ASSIGN_OR_RETURN(
      const ServedGraph served,
      ServedGraph::Find(context, request.model_name(), request.model_version(), asked.bucket()));
  asked.set_model(served.model);
  ASSIGN_OR_RETURN(InferTensors tensors, DecodeTensors(request));
  RETURN_IF_ERROR(served.has_columns() ? TranslateColumns(tensors, asked)
                                       : TranslateInputs(*served.graph, std::move(tensors), asked));

  v1::ScoreResponse scored;
  RETURN_IF_ERROR(Score(context, asked, scored));
  RETURN_IF_ERROR(CheckVersion(request.model_version(), scored.version()));
  response.set_model_name(scored.model());
  response.set_model_version(std::to_string(scored.version()));
  response.set_id(request.id());
  // A restore may have changed the graph meanwhile.
  const int examples = scored.sources_size();
  const size_t width =
      examples == 0 ? served.graph->output_width() : scored.scores_size() / examples;
  for (const std::string& name : outputs) {
    DescribeOutput(name, examples, width, *response.add_outputs());
    response.add_raw_output_contents(RawOutput(name, scored));
  }
  return absl::OkStatus();
}

}  // namespace factord::service
