#include "cli/read/json_lines.h"

#include <absl/container/flat_hash_map.h>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>
#include <limits>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

std::string_view WithoutIndent(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

}  // namespace

// Gathers what Boost.JSON's parser meets in one line.
struct JsonCells {
  using Kind = FieldKind;
  using Text = boost::json::string_view;
  using Error = boost::system::error_code;

  // Keys past these limits are ignored, so that no file can make the table grow without end.
  static constexpr size_t kMaxKeys = 1000;
  static constexpr size_t kLongestKey = 256;

  void Reset() {
    for (std::string& value : values) value.clear();
    std::ranges::fill(kinds, Kind::kAbsent);
    originals.clear();
    path.clear();
    prefixes.clear();
    token.clear();
    lists = 0;
    objects_in_list = 0;
  }

  // Gives the present key the token as its value, or adds that to its list.
  bool Put(Kind kind) {
    auto found = columns.find(path);
    if (found == columns.end() && keys.size() < kMaxKeys && path.size() <= kLongestKey) {
      found = columns.emplace(path, keys.size()).first;
      keys.push_back(path);
      values.emplace_back();
      kinds.emplace_back();
    }
    if (found != columns.end() && objects_in_list > 0) {
      kinds[found->second] = Kind::kRecords;
    } else if (found != columns.end()) {
      std::string& value = values[found->second];
      if (lists == 0) value.clear();
      if (lists == 0 && found->second < originals.size()) originals[found->second] = {};
      if (!value.empty() && !token.empty()) value += '|';
      value += token;
      kinds[found->second] = lists > 0 ? std::max(kinds[found->second], Kind::kList) : kind;
    }
    token.clear();
    return true;
  }

  bool Part(Text part) {
    token.append(part.data(), part.size());
    return true;
  }

  bool PutScalar(Text last_part, bool is_string = false) {
    Part(last_part);
    EchoToken(is_string, ',');
    return Put(Kind::kScalar);
  }

  // These write the outermost open list again, with a comma after each value.
  bool echoes() const { return keeps_originals && lists > 0; }
  void Echo(std::string_view text) {
    if (echoes()) echo += text;
  }
  void EchoToken(bool is_string, char end) {
    if (echoes()) echo += (is_string ? boost::json::serialize(Text(token)) : token) + end;
  }
  void EchoEnd(char bracket) {
    if (!echoes()) return;
    if (echo.ends_with(',')) echo.pop_back();
    echo += {bracket, ','};
  }

  void KeepEchoOfRecords() {
    const auto found = columns.find(path);
    if (found == columns.end() || kinds[found->second] != Kind::kRecords) return;
    originals.resize(keys.size());
    originals[found->second].json = echo.substr(0, echo.size() - 1);
  }

  // NOLINTBEGIN(readability-identifier-naming): Boost.JSON sets these names.
  static constexpr size_t max_object_size = std::numeric_limits<size_t>::max();
  static constexpr size_t max_array_size = max_object_size;
  static constexpr size_t max_key_size = max_object_size;
  static constexpr size_t max_string_size = max_object_size;
  // NOLINTEND(readability-identifier-naming)

  bool on_object_begin(Error&) {
    if (lists > 0) {
      Echo("{");
      ++objects_in_list;
      Put(Kind::kRecords);
    } else {
      if (!prefixes.empty()) path += '.';
      prefixes.push_back(path.size());
    }
    return true;
  }
  bool on_object_end(size_t, Error&) {
    if (lists > 0) {
      EchoEnd('}');
      --objects_in_list;
    } else {
      prefixes.pop_back();
    }
    return true;
  }
  bool on_array_begin(Error&) {
    Put(Kind::kList);
    if (lists++ == 0) echo.clear();
    Echo("[");
    return true;
  }
  bool on_array_end(size_t, Error&) {
    EchoEnd(']');
    if (--lists == 0 && keeps_originals) KeepEchoOfRecords();
    return true;
  }
  bool on_key(Text text, size_t, Error&) {
    Part(text);
    EchoToken(/*is_string=*/true, ':');
    if (lists == 0) path.replace(prefixes.back(), std::string::npos, token);
    token.clear();
    return true;
  }
  bool on_key_part(Text text, size_t, Error&) { return Part(text); }
  bool on_string_part(Text text, size_t, Error&) { return Part(text); }
  bool on_number_part(Text text, Error&) { return Part(text); }
  bool on_string(Text text, size_t, Error&) { return PutScalar(text, /*is_string=*/true); }
  bool on_int64(int64_t, Text text, Error&) { return PutScalar(text); }
  bool on_uint64(uint64_t, Text text, Error&) { return PutScalar(text); }
  bool on_double(double, Text text, Error&) { return PutScalar(text); }
  bool on_bool(bool value, Error&) { return PutScalar(value ? "true" : "false"); }
  bool on_null(Error&) {
    Echo("null,");
    return Put(Kind::kAbsent);
  }
  bool on_document_begin(Error&) { return true; }
  bool on_document_end(Error&) { return true; }
  bool on_comment_part(Text, Error&) { return true; }
  bool on_comment(Text, Error&) { return true; }

  absl::flat_hash_map<std::string, size_t> columns;
  Fields keys;
  Fields values;
  std::vector<Kind> kinds;
  std::vector<Original> originals;
  bool keeps_originals = false;

  std::string path;
  std::vector<size_t> prefixes;  // How much of `path` each open object accounts for.
  std::string token;
  std::string echo;
  int lists = 0;
  int objects_in_list = 0;
};

bool LooksLikeJsonLines(std::string_view line) {
  line = WithoutIndent(line);
  return line.starts_with('{') && WithoutIndent(line.substr(1)).starts_with('"');
}

bool LooksLikeJsonDocument(std::string_view line) {
  line = WithoutIndent(line);
  if (!line.starts_with('[')) return line == "{";
  line = WithoutIndent(line.substr(1));
  return line.empty() || line.find_first_of("{[\"") == 0 ||
         (line.ends_with(']') && line.find(',') < line.find(']'));
}

struct JsonLines::Parser {
  boost::json::basic_parser<JsonCells> json{boost::json::parse_options()};
};

JsonLines::JsonLines(bool keeps_originals) : parser_(std::make_unique<Parser>()) {
  parser_->json.handler().keeps_originals = keeps_originals;
}
JsonLines::~JsonLines() = default;

const Fields& JsonLines::keys() const { return parser_->json.handler().keys; }

absl::Status JsonLines::Parse(std::string_view line, Row& row) {
  if (!WithoutIndent(line).starts_with('{')) {
    return InvalidArgument("{} is no JSON object", Quoted(line));
  }
  JsonCells& cells = parser_->json.handler();
  cells.Reset();
  parser_->json.reset();
  boost::system::error_code error;
  const size_t used = parser_->json.write_some(/*more=*/false, line.data(), line.size(), error);
  if (error || used < line.size()) {
    return InvalidArgument("it is not one JSON object: {} at byte {}",
                           error ? error.message() : "more text", used + 1);
  }
  row.fields.assign(cells.values.begin(), cells.values.end());
  row.kinds = cells.kinds;
  row.originals.swap(cells.originals);
  return absl::OkStatus();
}

}  // namespace factord::cli
