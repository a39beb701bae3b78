// The JSON of KServe's inference requests and tensors.

#ifndef FACTORD_SERVICE_HTTP_KSERVE_TENSORS_H_
#define FACTORD_SERVICE_HTTP_KSERVE_TENSORS_H_

#include <absl/status/statusor.h>
#include <boost/json/array.hpp>
#include <boost/json/value.hpp>

#include <map>
#include <string>
#include <string_view>

#include "inference/inference.pb.h"

namespace factord::service {

// The outputs that a request wants as bytes after the JSON.
struct BinaryOutputs {
  bool Has(const std::string& name) const {
    return chosen.contains(name) ? chosen.at(name) : by_default;
  }

  bool by_default = false;
  std::map<std::string, bool> chosen;
};

// Returns a bound on the memory that ParseInferRequest takes for this JSON.
size_t EstimateInferJsonBytes(std::string_view text);

// Adds what the JSON says to `request`, with all tensors raw. `binary` is the rest of the body.
absl::StatusOr<BinaryOutputs> ParseInferRequest(std::string_view text, std::string_view binary,
                                                inference::ModelInferRequest& request);

// Converts a raw output, which is FP32 or BOOL.
boost::json::array ElementsAsJson(std::string_view datatype, std::string_view raw);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_KSERVE_TENSORS_H_
