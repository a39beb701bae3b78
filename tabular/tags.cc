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

bool IsQuote(char c) { return c == '\'' || c == '"'; }

// Returns `text` without the letter that Python may put before a quote.
std::string_view WithoutQuotePrefix(std::string_view text) {
  const bool has_one = text.size() > 1 && (text[0] == 'u' || text[0] == 'b') && text[1] == '\'';
  return text.substr(has_one ? 1 : 0);
}

// Returns the length of an opening such as R's "c(", Spark's "WrappedArray(" or "np.str_(", or 0.
size_t CallLength(std::string_view text) {
  constexpr size_t kLongestName = 16;
  const size_t bracket = text.substr(0, kLongestName).find('(');
  if (bracket == std::string_view::npos) return 0;
  constexpr std::string_view kNames =
      "c set list array Array ArrayBuffer ArraySeq WrappedArray List Seq Set Vector";
  return text.starts_with("np.") || PlaceAmong(kNames, text.substr(0, bracket)) ? bracket + 1 : 0;
}

// Returns the text to parse, if the field is a list as a program writes it.
std::optional<std::string_view> InsideList(std::string_view field) {
  if (CallLength(field) > 0 && field.ends_with(')')) return field;
  if (field.size() < 2) return std::nullopt;
  const std::string ends = {field.front(), field.back()};
  const std::string_view inside = field.substr(1, field.size() - 2);
  if (ends == "[]" || ends == "{}") return inside;
  if (ends == "()" && (inside.empty() || IsQuote(WithoutQuotePrefix(inside)[0]))) return inside;
  if (ends == "''" || ends == "\"\"") return field;
  return std::nullopt;
}

void AddSplit(std::string_view text, const std::string& separator, Fields& tags) {
  const std::string own(text);
  for (const auto part : absl::StrSplit(own, separator, absl::SkipWhitespace()))
    tags.emplace_back(absl::StripAsciiWhitespace(part));
}

// Removes the quoted string that `rest` begins with, and returns it unescaped.
std::string TakeQuoted(std::string_view& rest) {
  size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  std::string raw(rest.substr(1, end - 1));
  rest.remove_prefix(std::min(end + 1, rest.size()));
  std::string unescaped;
  return absl::CUnescape(raw, &unescaped) && IsUtf8(unescaped) ? unescaped : raw;
}

// Parses the elements of a list, and flattens nested lists.
absl::StatusOr<Fields> ParseList(std::string_view rest) {
  // NumPy writes a list of numbers without commas.
  const bool numbers = rest.find_first_not_of("0123456789 ") == std::string_view::npos;
  Fields tags;
  size_t open_calls = 0;
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \n,|[]"), rest.size()));
    if (rest.empty()) return tags;
    rest = WithoutQuotePrefix(rest);
    if (rest[0] == '{' || rest[0] == ':' || rest.starts_with("Row(")) return TagsAreRecords();
    if (const size_t length = CallLength(rest); length > 0) {
      ++open_calls;
      rest.remove_prefix(length);
      continue;
    }
    if (IsQuote(rest[0])) {
      AddSplit(TakeQuoted(rest), "\n", tags);
      continue;
    }
    std::string_view bare = rest.substr(0, rest.find_first_of(",|[]"));
    rest.remove_prefix(bare.size());
    auto unmatched = std::ranges::count(bare, ')') - std::ranges::count(bare, '(');
    for (; open_calls > 0 && unmatched > 0 && bare.ends_with(')'); --open_calls, --unmatched)
      bare.remove_suffix(1);
    if (!IsMissing(bare) && !bare.starts_with("dtype=")) AddSplit(bare, numbers ? " " : "\n", tags);
  }
}

}  // namespace

std::string TagSeparatorOf(std::string_view header, std::span<const std::string_view> values) {
  const bool is_sequence = WithoutType(header) != header && PlainWord(header).ends_with("seq");
  const auto values_with = [&](char separator) {
    return std::ranges::count_if(values, [&](std::string_view value) {
      return value.find(separator) != std::string_view::npos && !InsideList(value);
    });
  };
  return {std::ranges::max(std::string_view(is_sequence ? "|;, " : "|;,"), {}, values_with)};
}

absl::StatusOr<Fields> ParseTags(std::string_view field, const std::string& separator) {
  if (const std::optional<std::string_view> inside = InsideList(field)) return ParseList(*inside);
  Fields tags;
  const bool none = IsMissing(field) || PlainWord(field) == "nogenreslisted";  // As in MovieLens.
  if (!none) AddSplit(field, separator, tags);
  return tags;
}

absl::Status TagsAreRecords() {
  return InvalidArgument("the tags are records with keys; make them a list of names");
}

bool IsListOfIds(std::string_view field) {
  if (field.starts_with('[') && field.ends_with(']')) return true;
  const bool numbers = field.find_first_not_of("0123456789 ,;|") == std::string_view::npos;
  const bool float_id = field.ends_with(",0") && field.find(',') == field.size() - 2;
  return numbers && !float_id && field.find_first_of(" ,;|") != std::string_view::npos;
}

}  // namespace factord::tabular
