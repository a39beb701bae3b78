#ifndef FACTORD_PROTO_JSON_TOKENS_H_
#define FACTORD_PROTO_JSON_TOKENS_H_

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace factord::proto {

// A tokenizer for the checks that run before protobuf parses JSON. It splits text as protobuf's
// parser does, accepts any input, and allocates nothing.
class JsonTokens {
 public:
  explicit JsonTokens(std::string_view json) : json_(json) {}

  static bool IsQuote(char c) { return c == '"' || c == '\''; }

  // Returns the next bracket, comma, colon, quoted string or bare word, such as a number. Returns
  // an empty view at the end.
  std::string_view Next() {
    while (end_ < json_.size() && IsSpace(json_[end_])) ++end_;
    if (end_ >= json_.size()) return {};
    const size_t start = end_++;
    const char first = json_[start];
    if (IsQuote(first)) {
      while (end_ < json_.size() && json_[end_] != first) end_ += json_[end_] == '\\' ? 2 : 1;
      end_ = std::min(end_ + 1, json_.size());
    } else if (!IsPunctuation(first)) {
      while (end_ < json_.size() && !EndsWord(json_[end_])) ++end_;
    }
    return json_.substr(start, end_ - start);
  }

 private:
  static bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
  static bool IsPunctuation(char c) {
    return c == ',' || c == ':' || c == '[' || c == ']' || c == '{' || c == '}';
  }
  static bool EndsWord(char c) { return IsPunctuation(c) || IsSpace(c) || IsQuote(c); }

  const std::string_view json_;
  size_t end_ = 0;
};

}  // namespace factord::proto

#endif  // FACTORD_PROTO_JSON_TOKENS_H_
