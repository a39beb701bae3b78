#include "cli/read/ids.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

std::string_view TakeDigits(std::string_view& rest) {
  const std::string_view digits =
      rest.substr(0, std::ranges::find_if_not(rest, absl::ascii_isdigit) - rest.begin());
  rest.remove_prefix(digits.size());
  return digits;
}

bool AllZeros(std::string_view digits) {
  return digits.find_first_not_of('0') == std::string_view::npos;
}

// The integer that `id` is if it was written as a float, and else `id`.
absl::StatusOr<kvstore::Id> UndoFloat(kvstore::Id id) {
  const std::string_view text = id.text();
  std::string_view rest = text.substr(text.starts_with('-') ? 1 : 0);
  const std::string_view whole = TakeDigits(rest);
  if (whole.empty() || (whole.size() > 1 && whole[0] == '0')) return id;
  const std::string_view signed_whole = text.substr(0, text.size() - rest.size());
  std::string_view fraction;
  if (rest.starts_with('.') || rest.starts_with(',')) {
    rest.remove_prefix(1);
    fraction = TakeDigits(rest);
    if (fraction.empty()) return id;
  }
  // "1.000" may be a thousand.
  if (rest.empty())
    return AllZeros(fraction) && fraction.size() != 3 ? kvstore::Id(signed_whole) : id;

  // Hexadecimal ids such as "1e5" have no plus sign.
  if (whole.size() > 1 || !(rest.starts_with("e+") || rest.starts_with("E+"))) return id;
  const bool short_for_round = rest[0] == 'e' && fraction.empty();  // R writes 100000 as 1e+05.
  rest.remove_prefix(2);
  size_t exponent = 0;
  if (!absl::SimpleAtoi(std::string(TakeDigits(rest)), &exponent) || !rest.empty()) return id;
  if (exponent < fraction.size() && !AllZeros(fraction.substr(exponent))) return id;

  constexpr size_t kDigitsOfADouble = 15;
  if (exponent >= kDigitsOfADouble || (exponent > fraction.size() && !short_for_round)) {
    return InvalidArgument(
        "the id {} is a number that a spreadsheet has rounded; export its column as text, or "
        "give --exact-ids if it is meant so",
        Quoted(text));
  }
  std::string digits = std::string(signed_whole).append(fraction);
  digits.resize(signed_whole.size() + exponent, '0');
  const kvstore::Id integer(digits);
  return integer.is_text() ? id : integer;
}

}  // namespace

absl::StatusOr<kvstore::Id> ParseId(std::string_view text, bool exact) {
  if (text.empty()) return kvstore::CheckIdText(text);
  const kvstore::Id id(text);
  if (!id.is_text()) return id;
  RETURN_IF_ERROR(kvstore::CheckIdText(text));
  if (exact) return id;
  return UndoFloat(id);
}

void IdColumn::AddAsText(kvstore::Id id) {
  const auto add_integer = [this](int64_t value) {
    absl::StrAppend(&text_, value);
    ends_.push_back(text_.size());
  };
  std::ranges::for_each(ints_, add_integer);
  ints_.clear();
  if (!id.is_text()) return add_integer(id.value());
  text_ += id.text();
  ends_.push_back(text_.size());
}

}  // namespace factord::cli
