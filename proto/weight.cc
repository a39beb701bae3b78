#include "proto/weight.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "proto/json_tokens.h"
#include "status/errors.h"

namespace factord::proto {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormat;
using google::protobuf::internal::WireFormatLite;

constexpr int kMaxNesting = 100;  // As in the library's parsers.

// The field that a value belongs to. Both members are null if the schema has no such field.
struct Place {
  friend bool operator==(const Place&, const Place&) = default;

  bool holds_ids() const { return field->containing_type()->name() == "Ids"; }

  const FieldDescriptor* parent = nullptr;  // Holds the message that has `field`.
  const FieldDescriptor* field = nullptr;
};

// Returns the most entries that a valid request has in all its lists at `place`. A handler may
// accept fewer. Lists with no limit of their own are bounded by the request's size and weight.
size_t MaxEntries(const Place& place) {
  constexpr size_t kAny = std::numeric_limits<size_t>::max();
  const FieldDescriptor& field = *place.field;
  if (!field.is_repeated()) return kAny;
  if (place.holds_ids() && place.parent != nullptr) {
    const std::string owner(place.parent->containing_type()->name());
    if (owner == "Keys") return 7'500'000;  // More would not fit into a reply.
    return owner.ends_with("Request") ? size_t{1} << 20 : kAny;
  }
  if (const Descriptor* const type = field.message_type()) {
    if (type->name() == "Rows") return kAny;
    return type->name() == "Item" || type->name() == "Input" ? size_t{1} << 16 : size_t{1} << 20;
  }
  return field.type() == FieldDescriptor::TYPE_STRING ? size_t{1} << 22 : kAny;
}

// Adds up the values of a request, in whichever form it came.
class Tally {
 public:
  size_t parsed_bytes() const { return parsed_bytes_; }
  size_t binary_bytes() const { return binary_bytes_; }  // Roughly, with no list packed.

  // Counts `count` values, whose text or bytes have `length` in all.
  absl::Status Add(const Place& place, size_t count, size_t length = 0) {
    List& list = ListAt(place);
    list.entries += count;
    parsed_bytes_ += count * list.parsed_bytes_each + length;
    binary_bytes_ += count * list.binary_bytes_each + length;
    if (list.entries <= list.max_entries) return absl::OkStatus();
    return ResourceExhausted("{} has over {} entries; send fewer", NameOf(place), list.max_entries);
  }

  // Counts an empty string or message, in addition to Add. Fails if lists hold too many.
  absl::Status NoteEmpty(const Place& place) {
    constexpr size_t kMaxEmpty = size_t{1} << 16;
    if (place.field == nullptr || !place.field->is_repeated() || ++empty_ <= kMaxEmpty) {
      return absl::OkStatus();
    }
    return ResourceExhausted("{} has over {} empty entries; leave them out", NameOf(place),
                             kMaxEmpty);
  }

 private:
  struct List {
    Place place;
    size_t max_entries = std::numeric_limits<size_t>::max();
    size_t parsed_bytes_each = 256;  // For a message, or whatever it may be.
    size_t binary_bytes_each = 9;
    size_t entries = 0;
  };

  static std::string NameOf(const Place& place) {
    return std::string((place.holds_ids() && place.parent ? place.parent : place.field)->name());
  }

  static List Describe(const Place& place) {
    constexpr size_t kStringBytes = 64;  // With its pointer, and the allocator's share.
    constexpr size_t kIdBytes = 16;
    List list{place};
    if (place.field == nullptr) return list;
    list.max_entries = MaxEntries(place);
    switch (place.field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return list;
      case FieldDescriptor::CPPTYPE_STRING:
        list.parsed_bytes_each = kStringBytes;
        list.binary_bytes_each = 3;
        break;
      case FieldDescriptor::CPPTYPE_INT64:
      case FieldDescriptor::CPPTYPE_UINT64:
      case FieldDescriptor::CPPTYPE_DOUBLE:
        list.parsed_bytes_each = 8;
        break;
      default:
        list.parsed_bytes_each = 4;
        list.binary_bytes_each = 5;
    }
    if (place.holds_ids()) list.parsed_bytes_each += kIdBytes;
    return list;
  }

  List& ListAt(const Place& place) {
    if (last_ < lists_.size() && lists_[last_].place == place) return lists_[last_];
    last_ = std::ranges::find(lists_, place, &List::place) - lists_.begin();
    if (last_ == lists_.size()) lists_.push_back(Describe(place));
    return lists_[last_];
  }

  std::vector<List> lists_;
  size_t last_ = 0;
  size_t empty_ = 0;
  size_t parsed_bytes_ = 0;
  size_t binary_bytes_ = 0;
};

class BinaryWeigher {
 public:
  explicit BinaryWeigher(google::protobuf::io::ZeroCopyInputStream& input) : input_(&input) {}

  absl::StatusOr<Weight> Weigh(const Descriptor& type) {
    RETURN_IF_ERROR(AddFields(type, /*parent=*/nullptr, /*depth=*/0));
    return Weight{tally_.parsed_bytes(), tally_.parsed_bytes()};
  }

 private:
  static absl::Status Malformed() { return InvalidArgument("it is malformed"); }

  absl::Status AddFields(const Descriptor& type, const FieldDescriptor* parent, int depth) {
    if (depth > kMaxNesting) return Malformed();
    Place place;
    uint32_t last_tag = 0;
    int open_groups = 0;  // No message has any, so all that is in one is unknown.
    while (const uint32_t tag = input_.ReadTag()) {
      const WireFormatLite::WireType form = WireFormatLite::GetTagWireType(tag);
      if (tag != last_tag) place = open_groups > 0 ? Place() : PlaceOf(type, parent, tag);
      last_tag = tag;
      if (form == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        RETURN_IF_ERROR(AddDelimited(place, depth));
        continue;
      }
      if (form == WireFormatLite::WIRETYPE_START_GROUP) {
        if (++open_groups > kMaxNesting) return Malformed();
      } else if (form == WireFormatLite::WIRETYPE_END_GROUP) {
        if (--open_groups < 0) return Malformed();
      } else if (!WireFormatLite::SkipField(&input_, tag)) {
        return Malformed();
      }
      RETURN_IF_ERROR(tally_.Add(place, 1));
    }
    return input_.ConsumedEntireMessage() ? absl::OkStatus() : Malformed();
  }

  // Finds the field that `tag` names. Like protobuf, it treats one with the wrong wire type as
  // unknown.
  static Place PlaceOf(const Descriptor& type, const FieldDescriptor* parent, uint32_t tag) {
    const FieldDescriptor* const field =
        type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field == nullptr) return {};
    const WireFormatLite::WireType form = WireFormatLite::GetTagWireType(tag);
    const bool packed = field->is_packable() && form == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    return packed || form == WireFormat::WireTypeForFieldType(field->type()) ? Place{parent, field}
                                                                             : Place();
  }

  absl::Status AddDelimited(const Place& place, int depth) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length)) return Malformed();
    if (place.field != nullptr && place.field->is_packable()) return AddPacked(place, length);
    if (length == 0) RETURN_IF_ERROR(tally_.NoteEmpty(place));
    if (place.field == nullptr || place.field->message_type() == nullptr) {
      return input_.Skip(length) ? tally_.Add(place, 1, length) : Malformed();
    }
    RETURN_IF_ERROR(tally_.Add(place, 1));
    const auto outer = input_.PushLimit(length);
    RETURN_IF_ERROR(AddFields(*place.field->message_type(), place.field, depth + 1));
    input_.PopLimit(outer);
    return absl::OkStatus();
  }

  absl::Status AddPacked(const Place& place, int length) {
    const WireFormatLite::WireType form = WireFormat::WireTypeForFieldType(place.field->type());
    if (form != WireFormatLite::WIRETYPE_VARINT) {
      const int width = form == WireFormatLite::WIRETYPE_FIXED64 ? 8 : 4;
      return input_.Skip(length) ? tally_.Add(place, length / width) : Malformed();
    }
    size_t count = 0;
    const auto outer = input_.PushLimit(length);
    for (uint64_t value = 0; input_.BytesUntilLimit() > 0; ++count) {
      if (!input_.ReadVarint64(&value)) return Malformed();
    }
    input_.PopLimit(outer);
    return tally_.Add(place, count);
  }

  google::protobuf::io::CodedInputStream input_;
  Tally tally_;
};

class JsonWeigher {
 public:
  explicit JsonWeigher(const Descriptor& type) : root_(type) {}

  absl::StatusOr<Weight> Weigh(std::string_view json) {
    JsonTokens tokens(json);
    std::string_view last;
    for (std::string_view token; !(token = tokens.Next()).empty(); last = token) {
      RETURN_IF_ERROR(Add(token, last));
    }
    // The library makes the binary form in a buffer that doubles, copies it, and parses that.
    const size_t binary = tally_.binary_bytes();
    return Weight{tally_.parsed_bytes(), std::max(4 * binary, binary + tally_.parsed_bytes())};
  }

 private:
  // An object or a list that has begun.
  struct Scope {
    bool is_list = false;
    Place own;
    const Descriptor* type = nullptr;  // Of an object, if it is known.
    Place next;                        // Of the next value in it.
  };

  absl::Status Add(std::string_view token, std::string_view last) {
    if (token == "{" || token == "[") return Open(token == "[");
    if (scopes_.empty() || token == "," || token == ":") return absl::OkStatus();
    const Scope scope = scopes_.back();
    if (token == "}" || token == "]") {
      scopes_.pop_back();
      return last == "{" ? tally_.NoteEmpty(scope.own) : absl::OkStatus();
    }
    const bool quoted = JsonTokens::IsQuote(token[0]) && token.size() > 1;
    if (quoted) token = token.substr(1, token.size() - 2);
    if (!scope.is_list && last != ":") return AddKey(token);

    const FieldDescriptor* const field = scope.next.field;
    if (token.empty()) RETURN_IF_ERROR(tally_.NoteEmpty(scope.next));
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_BYTES) {
      return tally_.Add(scope.next, 1, token.size() / 4 * 3);
    }
    // The library's complaint about an overlong number quotes it.
    constexpr size_t kLongestNumber = 32;
    const bool is_text = field == nullptr || field->type() == FieldDescriptor::TYPE_STRING;
    return tally_.Add(scope.next, 1, is_text || token.size() > kLongestNumber ? token.size() : 0);
  }

  absl::Status Open(bool is_list) {
    if (scopes_.size() > 2 * kMaxNesting) {
      return InvalidArgument("it has over {} levels of nesting", kMaxNesting);
    }
    const Place place = scopes_.empty() ? Place() : scopes_.back().next;
    if (is_list) {
      scopes_.push_back({true, place, nullptr, place});
      return absl::OkStatus();
    }
    const Descriptor* const type = place.field == nullptr ? nullptr : place.field->message_type();
    scopes_.push_back({false, place, scopes_.empty() ? &root_ : type, Place()});
    return tally_.Add(place, 1);
  }

  absl::Status AddKey(std::string_view key) {
    constexpr size_t kLongestName = 64;
    Scope& scope = scopes_.back();
    if (scope.own.field != nullptr && scope.own.field->is_map()) {
      scope.next = {scope.own.field, scope.type->map_value()};
      return tally_.Add(scope.own, 1, key.size());
    }
    const FieldDescriptor* field = nullptr;
    if (scope.type != nullptr && key.size() <= kLongestName) {
      field = scope.type->FindFieldByName(std::string(key));
      if (field == nullptr) field = scope.type->FindFieldByCamelcaseName(std::string(key));
    }
    scope.next = field == nullptr ? Place() : Place{scope.own.field, field};
    return field == nullptr ? tally_.Add(Place(), 1, key.size()) : absl::OkStatus();
  }

  const Descriptor& root_;
  std::vector<Scope> scopes_;
  Tally tally_;
};

// Adds the request's type to an error about malformed input. Other errors stay as they are.
absl::StatusOr<Weight> Prefaced(absl::StatusOr<Weight> weight, const char* subject,
                                const Descriptor& type) {
  if (!absl::IsInvalidArgument(weight.status())) return weight;
  return Within(fmt::format("the {} is no valid {}", subject, std::string(type.name())),
                weight.status());
}

}  // namespace

absl::StatusOr<Weight> WeighBinary(google::protobuf::io::ZeroCopyInputStream& input,
                                   const Descriptor& type) {
  return Prefaced(BinaryWeigher(input).Weigh(type), "request", type);
}

absl::StatusOr<Weight> WeighJson(std::string_view json, const Descriptor& type) {
  return Prefaced(JsonWeigher(type).Weigh(json), "JSON", type);
}

}  // namespace factord::proto
