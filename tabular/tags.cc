#include "tabular/tags.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsQuote(char c) { return c == '\'' || c == '"'; }

// What lies between the brackets, if the field is a list as a program writes it.
std::optional<std::string_view> InsideList(std::string_view field) {
  if (field == "set()") return "";
  if (field.starts_with("c(")) field.remove_prefix(1);  // R.
  if (field.size() < 2) return std::nullopt;
  const std::string ends = {field.front(), field.back()};
  const std::string_view inside = field.substr(1, field.size() - 2);
  if (ends == "[]" || ends == "{}") return inside;
  if (ends == "()" && (inside.empty() || IsQuote(inside[0]))) return inside;
  if (ends == "''" || ends == "\"\"") return field;
  return std::nullopt;
}

void AddSplit(std::string_view text, const std::string& separator, Fields& tags) {
  const std::string own(text);
  for (const auto part : absl::StrSplit(own, separator, absl::SkipWhitespace()))
    tags.emplace_back(absl::StripAsciiWhitespace(part));
}

// `rest` begins with a quote.
std::string TakeQuoted(std::string_view& rest) {
  size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  std::string raw(rest.substr(1, end - 1));
  rest.remove_prefix(std::min(end + 1, rest.size()));
  std::string unescaped;
  return absl::CUnescape(raw, &unescaped) && IsUtf8(unescaped) ? unescaped : raw;
}

// Lists within it are flattened.
absl::StatusOr<Fields> ParseList(std::string_view rest) {
  const bool numbers = rest.find_first_not_of("0123456789 ") == kNowhere;  // NumPy has no commas.
  Fields tags;
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \n,|[]"), rest.size()));
    if (rest.empty()) return tags;
    if (rest[0] == '{' || rest[0] == ':')
      return InvalidArgument("the tags are records with keys; make them a list of names");
    if (IsQuote(rest[0])) {
      AddSplit(TakeQuoted(rest), "\n", tags);
      continue;
    }
    const std::string_view bare = rest.substr(0, rest.find_first_of(",|[]"));
    if (!IsMissing(bare)) AddSplit(bare, numbers ? " " : "\n", tags);
    rest.remove_prefix(bare.size());
  }
}

}  // namespace

std::string TagSeparatorOf(std::string_view header, std::span<const std::string_view> values) {
  for (const char separator : {'|', ';', ','}) {
    const auto has_it = [&](std::string_view value) {
      return value.find(separator) != kNowhere && !InsideList(value);
    };
    if (std::ranges::any_of(values, has_it)) return {separator};
  }
  return WithoutType(header) != header && PlainWord(header).ends_with("seq") ? " " : "|";
}

absl::StatusOr<Fields> ParseTags(std::string_view field, const std::string& separator) {
  if (const std::optional<std::string_view> inside = InsideList(field)) return ParseList(*inside);
  Fields tags;
  const bool none = IsMissing(field) || PlainWord(field) == "nogenreslisted";  // As in MovieLens.
  if (!none) AddSplit(field, separator, tags);
  return tags;
}

bool IsListOfIds(std::string_view field) {
  if (field.starts_with('[') && field.ends_with(']')) return true;
  const bool numbers = field.find_first_not_of("0123456789 ,;|") == kNowhere;
  const bool float_id = field.ends_with(",0") && field.find(',') == field.size() - 2;
  return numbers && !float_id && field.find_first_of(" ,;|") != kNowhere;
}

}  // namespace factord::tabular
