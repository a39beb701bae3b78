#include "tabular/numbers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

// Returns whether `text` is digits in groups of three, with one kind of mark between them.
bool IsGrouped(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const size_t first = text.find_first_of("., ");
  if (first < 1 || first > 3 || text[0] == '0' || (text.size() - first) % 4 != 0) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i % 4 == first ? text[i] != text[first] : !absl::ascii_isdigit(text[i])) return false;
  }
  return true;
}

// Parses a number with this decimal mark, and perhaps other marks between its thousands.
std::optional<float> ParseWithMark(std::string_view text, char mark) {
  std::string plain(text);
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    plain = absl::StrReplaceAll(plain, {{"\u00a0", " "}, {"\u202f", " "}, {"\u2212", "-"}});
  }
  const size_t point = std::min(plain.find(mark), plain.size());
  if (plain.find_first_of("., ", point + 1) != std::string_view::npos) return std::nullopt;
  const bool grouped = plain.find_first_of("., ") < point;
  if (grouped && !IsGrouped(std::string_view(plain).substr(0, point))) return std::nullopt;
  if (grouped)
    std::erase_if(plain, [&](char c) { return c == ' ' || c == (mark == '.' ? ',' : '.'); });
  std::ranges::replace(plain, mark, '.');
  return ParseNumber(plain);
}

// Parses a number in a local format, or a word for yes or no. Returns nullopt if `text` is neither,
// or is ambiguous and `mark` does not settle it.
std::optional<float> ParseLocal(std::string_view text, DecimalMark mark) {
  const std::optional<float> comma = ParseWithMark(text, ',');
  if (comma && mark == DecimalMark::kComma) return comma;
  const std::optional<float> point = ParseWithMark(text, '.');
  if (comma && point && *comma != *point && mark != DecimalMark::kPoint) return std::nullopt;
  if (point || comma) return point ? point : comma;
  const std::string word = absl::AsciiStrToLower(std::string(text));
  if (PlaceAmong("true t yes y", word)) return 1;
  if (PlaceAmong("false f no n", word)) return 0;
  return std::nullopt;
}

}  // namespace

std::optional<float> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  float value = 0;
  const char* const end = text.data() + text.size();
  const fast_float::from_chars_result result = fast_float::from_chars(text.data(), end, value);
  if (result.ec == std::errc::invalid_argument || result.ptr != end) return std::nullopt;
  return value;
}

absl::StatusOr<float> ParseFinite(std::string_view what, std::string_view text, DecimalMark mark) {
  const bool may_be_thousands = (mark == DecimalMark::kComma || mark == DecimalMark::kUnknown) &&
                                text.size() > 4 && text[text.size() - 4] == '.';
  std::optional<float> number = may_be_thousands ? std::nullopt : ParseNumber(text);
  if (!number) number = ParseLocal(text, mark);
  if (number && std::isfinite(*number)) return *number;
  if (text.empty()) return InvalidArgument("{} is empty", what);
  if (!number && IsNumber(text)) {
    return InvalidArgument(
        "{} {} may have a decimal mark or a mark between thousands; give --decimal-comma or "
        "--decimal-point",
        what, Quoted(text));
  }
  return InvalidArgument("{} {} is no finite number, such as 4 or 3.5", what, Quoted(text));
}

bool IsNumber(std::string_view text) {
  return ParseWithMark(text, '.') || ParseWithMark(text, ',');
}

DecimalMark MarkOf(std::span<const std::string_view> values, bool semicolons) {
  bool points = false;
  bool commas = false;
  bool integers = false;
  for (const std::string_view value : values) {
    const bool point = ParseWithMark(value, '.').has_value();
    const bool comma = ParseWithMark(value, ',').has_value();
    points = points || (point && !comma);
    commas = commas || (comma && !point);
    integers = integers || (point && value.find_first_of(".,") == std::string_view::npos);
  }
  if (points != commas) return points ? DecimalMark::kPoint : DecimalMark::kComma;
  // Beside "3" and "17", or where commas are kept for decimals, "1.250" may well be a count.
  return integers || semicolons ? DecimalMark::kUnknown : DecimalMark::kLikelyPoint;
}

}  // namespace factord::tabular
