#include "service/http/kserve_tensors.h"

#include <boost/json/parse.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

namespace json = boost::json;

// Returns a member's value, or null if there is none.
const json::value& MemberOf(const json::value& object, std::string_view key) {
  static const json::value none;
  const json::value* const member =
      object.is_object() ? object.get_object().if_contains(key) : nullptr;
  return member == nullptr ? none : *member;
}

const json::value& ParameterOf(const json::value& object, std::string_view key) {
  return MemberOf(MemberOf(object, "parameters"), key);
}

absl::StatusOr<std::string> TextMember(const json::value& object, std::string_view key) {
  const json::string* const text = MemberOf(object, key).if_string();
  if (text == nullptr) return InvalidArgument("\"{}\" must be a string", key);
  return std::string(*text);
}

template <typename Number>
void AppendBytesOf(Number number, std::string& raw) {
  raw.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

template <typename Number>
absl::Status AppendNumber(const json::value& element, const char* what, std::string& raw) {
  boost::system::error_code error;
  const bool is_missing =
      element.is_null() && std::is_floating_point_v<Number>;  // JSON has no NaN.
  AppendBytesOf(
      is_missing ? std::numeric_limits<Number>::quiet_NaN() : element.to_number<Number>(error),
      raw);
  return error ? InvalidArgument("its data must be {}", what) : absl::OkStatus();
}

// JSON has no narrow numbers, so their tensors get the datatype that holds them all.
std::string WidestDatatype(const std::string& datatype) {
  for (const char* narrow : {"INT8", "INT16", "INT32", "UINT8", "UINT16", "UINT32"}) {
    if (datatype == narrow) return "INT64";
  }
  return datatype == "FP16" || datatype == "BF16" ? "FP32" : datatype;
}

// Appends an element, or all those of nested lists, and counts them.
absl::Status AppendElements(const json::value& data, const std::string& datatype, std::string& raw,
                            size_t& count) {
  if (const json::array* const list = data.if_array()) {
    for (const json::value& inner : *list)
      RETURN_IF_ERROR(AppendElements(inner, datatype, raw, count));
    return absl::OkStatus();
  }
  ++count;
  if (datatype == "INT64") return AppendNumber<int64_t>(data, "integers", raw);
  if (datatype == "UINT64") return AppendNumber<uint64_t>(data, "integers of 0 or more", raw);
  if (datatype == "FP32") return AppendNumber<float>(data, "numbers", raw);
  if (datatype == "FP64") return AppendNumber<double>(data, "numbers", raw);
  if (datatype == "BOOL") {
    if (!data.is_bool()) return InvalidArgument("its data must be true or false");
    raw += static_cast<char>(data.get_bool());
  } else if (datatype == "BYTES") {
    if (!data.is_string()) return InvalidArgument("its data must be strings");
    AppendBytesOf(static_cast<uint32_t>(data.get_string().size()), raw);
    raw += std::string_view(data.get_string());
  }
  return absl::OkStatus();  // The handler refuses an unknown datatype.
}

// Takes the tensor's bytes from the front of `binary`, unless it has data.
absl::Status ParseInputTensor(const json::value& input, std::string_view& binary,
                              inference::ModelInferRequest::InferInputTensor& tensor,
                              std::string& raw) {
  ASSIGN_OR_RETURN(*tensor.mutable_datatype(), TextMember(input, "datatype"));
  const json::array* const shape = MemberOf(input, "shape").if_array();
  if (shape == nullptr || !std::ranges::all_of(*shape, &json::value::is_int64))
    return InvalidArgument("\"shape\" must be a list of integers");
  double elements = 1;
  for (const json::value& size : *shape) {
    tensor.add_shape(size.get_int64());
    elements *= static_cast<double>(size.get_int64());
  }
  if (const int64_t* const bytes = ParameterOf(input, "binary_data_size").if_int64()) {
    if (*bytes < 0 || *bytes > std::ssize(binary)) {
      return InvalidArgument("binary_data_size is {}, and {} bytes are left after the JSON", *bytes,
                             binary.size());
    }
    raw = binary.substr(0, *bytes);
    binary.remove_prefix(*bytes);
    return absl::OkStatus();
  }
  const json::value& data = MemberOf(input, "data");
  if (!data.is_array()) return InvalidArgument("\"data\" must be a list");
  tensor.set_datatype(WidestDatatype(tensor.datatype()));
  size_t count = 0;
  RETURN_IF_ERROR(AppendElements(data, tensor.datatype(), raw, count));
  if (static_cast<double>(count) == elements) return absl::OkStatus();
  return InvalidArgument("its data have {} elements, and its shape needs {}", count, elements);
}

absl::StatusOr<BinaryOutputs> ParseWantedOutputs(const json::value& body,
                                                 inference::ModelInferRequest& request) {
  BinaryOutputs binary{ParameterOf(body, "binary_data_output") == true};
  const json::value& outputs = MemberOf(body, "outputs");
  if (outputs.is_null()) return binary;
  if (!outputs.is_array()) return InvalidArgument("\"outputs\" must be a list");
  for (const json::value& output : outputs.get_array()) {
    ASSIGN_OR_RETURN(const std::string name, Within("an output", TextMember(output, "name")));
    request.add_outputs()->set_name(name);
    if (const bool* const wanted = ParameterOf(output, "binary_data").if_bool())
      binary.chosen[name] = *wanted;
  }
  return binary;
}

}  // namespace

size_t EstimateInferJsonBytes(std::string_view text) {
  // A value is on the parser's stack, in the document and in a tensor. An object may be a message.
  const auto count = [&](char mark) { return static_cast<size_t>(std::ranges::count(text, mark)); };
  return 2 * text.size() + 96 * (count(',') + count('[') + count(':')) + 512 * count('{');
}

absl::StatusOr<BinaryOutputs> ParseInferRequest(std::string_view text, std::string_view binary,
                                                inference::ModelInferRequest& request) {
  boost::system::error_code error;
  const json::value body = json::parse(text, error);
  if (error) return InvalidArgument("the request is not JSON: {}", error.message());
  const json::array* const inputs = MemberOf(body, "inputs").if_array();
  if (inputs == nullptr) return InvalidArgument("\"inputs\" must be a list of tensors");
  for (const json::value& input : *inputs) {
    auto& tensor = *request.add_inputs();
    ASSIGN_OR_RETURN(*tensor.mutable_name(), Within("an input", TextMember(input, "name")));
    RETURN_IF_ERROR(
        Within("input " + Quoted(tensor.name()),
               ParseInputTensor(input, binary, tensor, *request.add_raw_input_contents())));
  }
  if (!binary.empty())
    return InvalidArgument("{} bytes after the JSON belong to no input", binary.size());
  if (!MemberOf(body, "id").is_null()) {
    ASSIGN_OR_RETURN(*request.mutable_id(), TextMember(body, "id"));
  }
  if (!ParameterOf(body, "bucket").is_null()) {
    ASSIGN_OR_RETURN(*(*request.mutable_parameters())["bucket"].mutable_string_param(),
                     TextMember(MemberOf(body, "parameters"), "bucket"));
  }
  return ParseWantedOutputs(body, request);
}

json::array ElementsAsJson(std::string_view datatype, std::string_view raw) {
  json::array elements;
  if (datatype == "BOOL") {
    for (const char flag : raw) elements.push_back(flag != 0);
    return elements;
  }
  for (size_t start = 0; start < raw.size(); start += sizeof(float)) {
    float score = 0;
    std::memcpy(&score, &raw[start], sizeof(score));
    elements.push_back(std::isfinite(score) ? json::value(score) : json::value());
  }
  return elements;
}

}  // namespace factord::service
