// Conversion between protobuf messages and JSON.

#ifndef FACTORD_PROTO_JSON_H_
#define FACTORD_PROTO_JSON_H_

#include <absl/status/status.h>
#include <google/protobuf/message.h>

#include <string>
#include <string_view>

namespace factord::proto {

enum class Layout { kCompact, kIndented };

// Prints `message` with its fields' names as declared, default values included, and a final
// newline.
std::string ToJson(const google::protobuf::Message& message, Layout layout = Layout::kCompact);

// Parses `json` into `message`. Refuses unknown fields, and nulls or lists inside lists.
absl::Status ParseJson(const std::string& json, google::protobuf::Message& message);

// Returns `text`, which must be UTF-8, as a JSON string with its quotes.
std::string JsonString(std::string_view text);

}  // namespace factord::proto

#endif  // FACTORD_PROTO_JSON_H_
