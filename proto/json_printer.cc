// The JSON printer. Protobuf's own is not used: to include default values it builds a tree of some
// 300 bytes for each float, which is gigabytes for a large Pull.

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <google/protobuf/timestamp.pb.h>
#include <google/protobuf/util/time_util.h>

#include <cmath>
#include <iterator>
#include <utility>

#include "proto/json.h"

namespace factord::proto {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class Printer {
 public:
  explicit Printer(Layout layout) : indented_(layout == Layout::kIndented) {}

  std::string Print(const Message& message) && {
    AddMessage(message);
    return std::move(json_) + "\n";
  }

 private:
  template <typename... Args>
  void Add(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(json_), format, std::forward<Args>(args)...);
  }

  void NewLine() {
    if (indented_) json_.append("\n").append(depth_, ' ');
  }

  void Open(char bracket) {
    json_ += bracket;
    ++depth_;
    empty_ = true;
  }

  void Next() {
    if (!std::exchange(empty_, false)) json_ += ',';
    NewLine();
  }

  void Close(char bracket) {
    --depth_;
    if (!std::exchange(empty_, false)) NewLine();
    json_ += bracket;
  }

  void AddKey(std::string_view key) {
    Next();
    Add("{}:{}", JsonString(key), indented_ ? " " : "");
  }

  template <typename Real>
  void AddReal(Real value) {
    if (std::isfinite(value)) return Add("{}", value);
    Add("\"{}\"", std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  }

  // Appends `bytes` as base64, in pieces so that a large matrix is not copied.
  void AddBytes(absl::string_view bytes) {
    constexpr size_t kPiece = 3 << 12;  // Needs no padding.
    if (bytes.size() > kPiece) json_.reserve(json_.size() + bytes.size() / 3 * 4 + kPiece);
    json_ += '"';
    for (size_t at = 0; at < bytes.size(); at += kPiece) {
      json_ += absl::Base64Escape(bytes.substr(at, kPiece));
    }
    json_ += '"';
  }

  void AddMessage(const Message& message) {
    const auto& type = *message.GetDescriptor();
    if (&type == google::protobuf::Timestamp::descriptor()) {
      const auto& time = static_cast<const google::protobuf::Timestamp&>(message);
      return Add("\"{}\"", google::protobuf::util::TimeUtil::ToString(time));
    }
    Open('{');
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) continue;
      AddKey(std::string(field.name()));
      field.is_repeated() ? AddRepeated(message, field) : AddValue(message, field, -1);
    }
    Close('}');
  }

  // Appends a list or a map. Every map of the API has string keys.
  void AddRepeated(const Message& message, const FieldDescriptor& field) {
    Open(field.is_map() ? '{' : '[');
    for (int i = 0, size = message.GetReflection()->FieldSize(message, &field); i < size; ++i) {
      if (field.is_map()) {
        const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
        AddKey(entry.GetReflection()->GetString(entry, field.message_type()->map_key()));
        AddValue(entry, *field.message_type()->map_value(), -1);
      } else {
        Next();
        AddValue(message, field, i);
      }
    }
    Close(field.is_map() ? '}' : ']');
  }

  // `index` is -1 for a field that is not repeated.
  void AddValue(const Message& message, const FieldDescriptor& field, int index) {
    const auto& fields = *message.GetReflection();
#define FACTORD_GET(Type) \
  (index < 0 ? fields.Get##Type(message, &field) : fields.GetRepeated##Type(message, &field, index))
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return Add("{}", FACTORD_GET(Bool));
      case FieldDescriptor::CPPTYPE_INT32:
        return Add("{}", FACTORD_GET(Int32));
      case FieldDescriptor::CPPTYPE_UINT32:
        return Add("{}", FACTORD_GET(UInt32));
      case FieldDescriptor::CPPTYPE_INT64:
        return Add("\"{}\"", FACTORD_GET(Int64));
      case FieldDescriptor::CPPTYPE_UINT64:
        return Add("\"{}\"", FACTORD_GET(UInt64));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return AddReal(FACTORD_GET(Float));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return AddReal(FACTORD_GET(Double));
      case FieldDescriptor::CPPTYPE_ENUM: {
        const int number = FACTORD_GET(EnumValue);
        const auto* known = field.enum_type()->FindValueByNumber(number);
        return known == nullptr ? Add("{}", number) : Add("\"{}\"", std::string(known->name()));
      }
      case FieldDescriptor::CPPTYPE_STRING:
        if (field.type() == FieldDescriptor::TYPE_BYTES) {
          std::string scratch;
          return AddBytes(
              index < 0 ? fields.GetStringReference(message, &field, &scratch)
                        : fields.GetRepeatedStringReference(message, &field, index, &scratch));
        }
        return Add("{}", JsonString(FACTORD_GET(String)));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return AddMessage(FACTORD_GET(Message));
    }
#undef FACTORD_GET
  }

  const bool indented_;
  std::string json_;
  size_t depth_ = 0;
  bool empty_ = true;  // Nothing has followed the last opening bracket.
};

}  // namespace

std::string ToJson(const Message& message, Layout layout) { return Printer(layout).Print(message); }

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') json += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  return json + '"';
}

}  // namespace factord::proto
