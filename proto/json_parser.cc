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

// Suggests what to write instead, if protobuf's `complaint` is about a common mistake.
std::string Hint(const std::string& complaint) {
  if (complaint.find("not repeating") != std::string::npos) {
    return R"( Ids are {"ints": [1, 2]} or {"strings": ["a", "b"]}.)";
  }
  if (complaint.find("factord.v1.Devices") != std::string::npos)
    return R"(; write {"devices": ["cpu"]})";
  for (const auto* type : {v1::Kind_descriptor(), v1::Task_descriptor(), v1::Solver_descriptor(),
                           v1::Loss_descriptor()}) {
    if (complaint.find(std::string(type->full_name())) == std::string::npos) continue;
    std::vector<std::string> names;
    for (int i = 1; i < type->value_count(); ++i) names.emplace_back(type->value(i)->name());
    return "; the values are " + QuotedList(names);
  }
  return "";
}

// Cuts protobuf's complaint, which may quote any amount of its input, to one short line.
std::string Shortened(std::string complaint) {
  constexpr size_t kLongest = 300;
  complaint.resize(std::min(complaint.size(), kLongest));
  std::ranges::replace(complaint, '\n', ' ');
  complaint.erase(0, complaint.find_first_not_of(": "));
  complaint.erase(complaint.find_last_not_of("^ ") + 1);
  return Printable(complaint);
}

absl::Status Parse(const std::string& json, google::protobuf::Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (status.ok()) return CheckLists(json);
  const std::string complaint = Shortened(std::string(status.message()));
  return InvalidArgument("{}{}", complaint, Hint(complaint));
}

}  // namespace

absl::Status ParseJson(const std::string& json, google::protobuf::Message& message) {
  return Within("the JSON is no valid " + std::string(message.GetDescriptor()->name()),
                Parse(json, message));
}

}  // namespace factord::proto
