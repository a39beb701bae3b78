#include <absl/strings/ascii.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "factord/v1/model.pb.h"
#include "proto/json.h"
#include "proto/json_tokens.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::proto {
namespace {

// Refuses a null or a list inside a list. Protobuf would drop the one and flatten the other, which
// shifts one column against another, and JavaScript writes NaN as null.
absl::Status CheckLists(std::string_view json) {
  std::string open;  // The brackets around this place.
  JsonTokens tokens(json);
  for (std::string_view token; !(token = tokens.Next()).empty();) {
    if (open.ends_with('[') && (token == "[" || token == "null")) {
      return InvalidArgument("a list holds {} at byte {}; lists are flat, with no gaps",
                             token == "[" ? "another list" : "null", token.data() - json.data());
    }
    if (token == "[" || token == "{") open += token;
    if ((token == "]" || token == "}") && !open.empty()) open.pop_back();
  }
  return absl::OkStatus();
}

// Returns the enum of a spec's field to which the JSON gives an unknown name, if there is one.
const google::protobuf::EnumDescriptor* FindMisspelledEnum(std::string_view json) {
  const google::protobuf::EnumDescriptor* type = nullptr;  // Of the last key.
  JsonTokens tokens(json);
  for (std::string_view token; !(token = tokens.Next()).empty();) {
    if (token == ":") continue;
    const bool is_text = token.size() > 1 && token.starts_with('"');
    const std::string text(is_text ? token.substr(1, token.size() - 2) : "");
    if (is_text && type != nullptr && type->FindValueByName(text) == nullptr) return type;
    const auto* const field = v1::ModelSpec::descriptor()->FindFieldByName(text);
    type = field == nullptr ? nullptr : field->enum_type();
  }
  return nullptr;
}

// Suggests what to write instead, if protobuf's `complaint` is about a common mistake. Its words
// differ between protobuf's releases.
std::string Hint(const std::string& complaint, std::string_view json) {
  const auto says = [&](const char* words) { return complaint.find(words) != std::string::npos; };
  if (says("factord.v1.Devices")) return R"(; write {"devices": ["cpu"]})";
  if (says("not repeating") || (says("factord.v1.Ids") && says("expected '{'")))
    return R"( Ids are {"ints": [1, 2]} or {"strings": ["a", "b"]}.)";
  const auto* const type =
      says("enum") || says("invalid value") ? FindMisspelledEnum(json) : nullptr;
  if (type == nullptr) return "";
  std::vector<std::string> names;
  for (int i = 1; i < type->value_count(); ++i) names.emplace_back(type->value(i)->name());
  return "; the values are " + QuotedList(names);
}

// Cuts protobuf's complaint, which may quote any amount of its input, to one short line.
std::string Shortened(std::string complaint) {
  constexpr size_t kLongest = 300;
  complaint.resize(std::min(complaint.size(), kLongest));
  std::ranges::replace(complaint, '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&complaint);
  complaint.erase(0, complaint.find_first_not_of(": "));
  complaint.erase(complaint.find_last_not_of("^ ") + 1);
  return Printable(complaint);
}

absl::Status Parse(const std::string& json, google::protobuf::Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (status.ok()) return CheckLists(json);
  const std::string complaint = Shortened(std::string(status.message()));
  return InvalidArgument("{}{}", complaint, Hint(complaint, json));
}

}  // namespace

absl::Status ParseJson(const std::string& json, google::protobuf::Message& message) {
  return Within("the JSON is no valid " + std::string(message.GetDescriptor()->name()),
                Parse(json, message));
}

}  // namespace factord::proto
