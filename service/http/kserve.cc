#include "service/http/kserve.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>

#include <optional>

#include "service/http/kserve_tensors.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

namespace json = boost::json;

HttpResponse JsonResponse(const json::object& body, bool is_ready = true) {
  return {is_ready ? 200U : 503U, kJsonType, json::serialize(body)};
}

template <typename Tensor>
json::object DescribeTensor(const Tensor& tensor) {
  return {{"name", tensor.name()},
          {"datatype", tensor.datatype()},
          {"shape", json::array(tensor.shape().begin(), tensor.shape().end())}};
}

template <typename Tensors>
json::array DescribeTensors(const Tensors& tensors) {
  json::array described;
  for (const auto& tensor : tensors) described.push_back(DescribeTensor(tensor));
  return described;
}

HttpResponse ToHttp(const inference::ServerLiveResponse& server, const std::string& /*model*/) {
  return JsonResponse({{"live", server.live()}});
}

HttpResponse ToHttp(const inference::ServerReadyResponse& server, const std::string& /*model*/) {
  return JsonResponse({{"ready", server.ready()}}, server.ready());
}

HttpResponse ToHttp(const inference::ServerMetadataResponse& server, const std::string& /*model*/) {
  return JsonResponse({{"name", server.name()},
                       {"version", server.version()},
                       {"extensions", json::array(1, "binary_tensor_data")}});
}

HttpResponse ToHttp(const inference::ModelReadyResponse& state, const std::string& model) {
  return JsonResponse({{"name", Printable(model)}, {"ready", state.ready()}}, state.ready());
}

HttpResponse ToHttp(const inference::ModelMetadataResponse& model, const std::string& /*asked*/) {
  return JsonResponse({{"name", model.name()},
                       {"versions", json::array(model.versions().begin(), model.versions().end())},
                       {"platform", model.platform()},
                       {"inputs", DescribeTensors(model.inputs())},
                       {"outputs", DescribeTensors(model.outputs())}});
}

// The model and the version that a path names. Either may be empty.
struct ModelPath {
  std::string name;
  std::string version;
};

// A route whose path is its whole request.
template <typename Request, typename Response>
class GetCodec final : public HttpCodec {
 public:
  explicit GetCodec(ModelPath model) : model_(std::move(model)) {}

  absl::StatusOr<size_t> Decode(std::string /*body*/, Claim& /*claim*/, Message& message) override {
    if constexpr (requires(Request request) { request.name(); }) {
      static_cast<Request&>(message).set_name(model_.name);
      static_cast<Request&>(message).set_version(model_.version);
    }
    return 0;
  }

  HttpResponse Encode(const Message& response) const override {
    return ToHttp(static_cast<const Response&>(response), model_.name);
  }

 private:
  const ModelPath model_;
};

class InferCodec final : public HttpCodec {
 public:
  InferCodec(ModelPath model, std::optional<size_t> json_bytes)
      : model_(std::move(model)), json_bytes_(json_bytes) {}

  absl::StatusOr<size_t> Decode(std::string body, Claim& claim, Message& message) override {
    if (json_bytes_ > body.size()) {
      return InvalidArgument("{} is {}, and the body has {} bytes", kJsonBytesHeader, *json_bytes_,
                             body.size());
    }
    const std::string_view text =
        std::string_view(body).substr(0, json_bytes_.value_or(body.size()));
    RETURN_IF_ERROR(claim.ResizeForRequest(2 * body.size() + EstimateInferJsonBytes(text)));
    auto& request = static_cast<inference::ModelInferRequest&>(message);
    request.set_model_name(model_.name);
    request.set_model_version(model_.version);
    ASSIGN_OR_RETURN(binary_outputs_,
                     ParseInferRequest(text, std::string_view(body).substr(text.size()), request));
    return request.SpaceUsedLong();
  }

  HttpResponse Encode(const Message& message) const override {
    const auto& response = static_cast<const inference::ModelInferResponse&>(message);
    json::array outputs;
    std::optional<std::string> binary;
    for (int i = 0; i < response.outputs_size(); ++i) {
      json::object output = DescribeTensor(response.outputs(i));
      const std::string& raw = response.raw_output_contents(i);
      if (binary_outputs_.Has(response.outputs(i).name())) {
        output["parameters"].emplace_object()["binary_data_size"] = raw.size();
        binary = binary.value_or("") + raw;
      } else {
        output["data"] = ElementsAsJson(response.outputs(i).datatype(), raw);
      }
      outputs.push_back(std::move(output));
    }
    HttpResponse reply = JsonResponse({{"model_name", response.model_name()},
                                       {"model_version", response.model_version()},
                                       {"id", response.id()},
                                       {"outputs", std::move(outputs)}});
    if (!binary) return reply;
    reply.content_type = "application/octet-stream";
    reply.headers.emplace_back(kJsonBytesHeader, std::to_string(reply.body.size()));
    reply.body += *binary;
    return reply;
  }

 private:
  const ModelPath model_;
  const std::optional<size_t> json_bytes_;
  BinaryOutputs binary_outputs_;
};

std::string RpcPath(const char* name) {
  return fmt::format("/inference.GRPCInferenceService/{}", name);
}

template <typename Request, typename Response>
KServeRoute GetRoute(const char* rpc, ModelPath model = {}) {
  return {RpcPath(rpc), "GET", std::make_unique<GetCodec<Request, Response>>(std::move(model))};
}

absl::StatusOr<KServeRoute> InferRoute(const HttpHead& head, ModelPath model) {
  std::optional<size_t> json_bytes;
  if (!head.json_bytes.empty() &&
      !absl::SimpleAtoi(std::string(head.json_bytes), &json_bytes.emplace())) {
    return InvalidArgument("{} is {}; give a number of bytes", kJsonBytesHeader,
                           Quoted(head.json_bytes));
  }
  return KServeRoute{RpcPath("ModelInfer"), "POST",
                     std::make_unique<InferCodec>(std::move(model), json_bytes)};
}

}  // namespace

absl::StatusOr<KServeRoute> FindKServeRoute(const HttpHead& head) {
  using namespace inference;
  using Words = std::vector<std::string>;
  Words words = absl::StrSplit(std::string(head.path), '/', absl::SkipEmpty());
  words.erase(words.begin());
  if (words.empty())
    return GetRoute<ServerMetadataRequest, ServerMetadataResponse>("ServerMetadata");
  if (words == Words{"health", "live"})
    return GetRoute<ServerLiveRequest, ServerLiveResponse>("ServerLive");
  if (words == Words{"health", "ready"})
    return GetRoute<ServerReadyRequest, ServerReadyResponse>("ServerReady");
  if (words.size() >= 2 && words[0] == "models" && IsUtf8(head.path)) {
    const bool has_version = words.size() >= 4 && words[2] == "versions";
    const ModelPath model{words[1], has_version ? words[3] : ""};
    const Words rest(words.begin() + (has_version ? 4 : 2), words.end());
    if (rest.empty())
      return GetRoute<ModelMetadataRequest, ModelMetadataResponse>("ModelMetadata", model);
    if (rest == Words{"ready"})
      return GetRoute<ModelReadyRequest, ModelReadyResponse>("ModelReady", model);
    if (rest == Words{"infer"}) return InferRoute(head, model);
  }
  return NotFound("there is nothing at {}; try /v2/models/MODEL, or POST to /v2/models/MODEL/infer",
                  Quoted(head.path));
}

}  // namespace factord::service
