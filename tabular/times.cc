#include "tabular/times.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

constexpr double kDay = 86400;

std::optional<double> AsDouble(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, ',', '.');
  double value = 0;
  const char* const end = plain.data() + plain.size();
  const auto result = fast_float::from_chars(plain.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

// Removes and returns the longest prefix of `rest` whose characters pass the test.
std::string_view TakeWhile(std::string_view& rest, bool (*test)(unsigned char)) {
  const std::string_view run = rest.substr(0, std::ranges::find_if_not(rest, test) - rest.begin());
  rest.remove_prefix(run.size());
  return run;
}

bool TakeOneOf(std::string_view& rest, std::string_view characters) {
  if (rest.empty() || characters.find(rest[0]) == std::string_view::npos) return false;
  rest.remove_prefix(1);
  return true;
}

// Returns the digits' value. If there are none or too many, the value fails any range check.
int IntegerOf(std::string_view digits) {
  constexpr int kTooLarge = 99'999;
  if (digits.empty() || digits.size() > 4) return kTooLarge;
  int value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

int TakeInteger(std::string_view& rest) { return IntegerOf(TakeWhile(rest, absl::ascii_isdigit)); }

// The parts of a date and a time, in the order in which they are written.
class Stamp {
 public:
  static std::optional<Stamp> Scan(std::string_view rest) {
    constexpr size_t kLongest = 64;
    Stamp stamp;
    if (rest.size() > kLongest) return std::nullopt;
    while (!rest.empty()) {
      if (!stamp.TakePart(rest)) return std::nullopt;
    }
    return stamp;
  }

  bool is_time_of_day() const { return hour_ && numbers_.empty() && month_ == 0; }

  // Returns the Unix time, or nullopt if the parts are not a valid date in this order.
  std::optional<double> Seconds(DateOrder order) const {
    if (numbers_.size() != (month_ == 0 ? 3 : 2)) return std::nullopt;
    const bool year_first = numbers_[0].size() == 4;
    const std::string_view year = year_first ? numbers_.front() : numbers_.back();
    if (year.size() != 2 && year.size() != 4) return std::nullopt;
    int day = IntegerOf(year_first ? numbers_.back() : numbers_.front());
    int month = month_ == 0 ? IntegerOf(numbers_[1]) : month_;
    if (NeedsOrder() && order == DateOrder::kMonthFirst) std::swap(day, month);

    const int century = year.size() == 4 ? 0 : IntegerOf(year) < 69 ? 2000 : 1900;
    const absl::CivilDay date(century + IntegerOf(year), month, day);
    if (date.month() != month || date.day() != day) return std::nullopt;
    return static_cast<double>(date - absl::CivilDay()) * kDay + 3600 * hour_.value_or(0) +
           seconds_;
  }

  bool NeedsOrder() const { return numbers_.size() == 3 && numbers_[0].size() != 4; }

  // Returns whether dots separate the parts. Such a date has the day first, unless it shows
  // otherwise.
  bool has_dots() const { return has_dots_; }

 private:
  bool TakePart(std::string_view& rest) {
    if (absl::ascii_isalpha(rest[0]))
      return AddWord(PlainWord(TakeWhile(rest, absl::ascii_isalpha)));
    if (hour_ && (rest[0] == '+' || rest[0] == '-')) return TakeZone(rest);
    has_dots_ = has_dots_ || (rest[0] == '.' && !hour_);
    if (TakeOneOf(rest, " ,-/.")) return true;
    const std::string_view digits = TakeWhile(rest, absl::ascii_isdigit);
    if (!hour_ && TakeOneOf(rest, ":")) return TakeClock(IntegerOf(digits), rest);
    numbers_.push_back(digits);
    return !digits.empty();
  }

  bool AddWord(const std::string& word) {
    if ((word == "am" || word == "pm") && hour_.value_or(24) <= 12) {
      hour_ = hour_.value_or(0) % 12 + (word == "pm" ? 12 : 0);
      return true;
    }
    constexpr std::array<std::string_view, 19> kNames = {
        "january",   "february",  "march",   "april",    "may",      "june",   "july",
        "august",    "september", "october", "november", "december", "monday", "tuesday",
        "wednesday", "thursday",  "friday",  "saturday", "sunday"};
    const auto begins = [&](std::string_view name) { return name.starts_with(word); };
    const auto place = std::ranges::find_if(kNames, begins) - kNames.begin();
    if (word.size() < 3 || place == std::ssize(kNames))
      return PlaceAmong("t z utc gmt at st nd rd th", word).has_value();
    if (place < 12) month_ = static_cast<int>(place) + 1;
    return true;
  }

  bool TakeClock(int hour, std::string_view& rest) {
    hour_ = hour;
    const int minute = TakeInteger(rest);
    double second = TakeOneOf(rest, ":") ? TakeInteger(rest) : 0;
    if (rest.size() > 1 && absl::ascii_isdigit(rest[1]) && TakeOneOf(rest, ".,"))
      second += AsDouble("0." + std::string(TakeWhile(rest, absl::ascii_isdigit))).value_or(0);
    seconds_ += 60 * minute + second;
    return hour <= 24 && minute < 60 && second < 61;
  }

  // Consumes a zone's offset: +01, +0100 or +01:00.
  bool TakeZone(std::string_view& rest) {
    const int sign = rest[0] == '-' ? -1 : 1;
    rest.remove_prefix(1);
    const std::string_view digits = TakeWhile(rest, absl::ascii_isdigit);
    const int hours = IntegerOf(digits.substr(0, 2));
    int minutes = digits.size() > 2 ? IntegerOf(digits.substr(2)) : 0;
    if (TakeOneOf(rest, ":")) minutes = TakeInteger(rest);
    seconds_ -= sign * 60 * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
  }

  std::vector<std::string_view> numbers_;  // Of the date.
  int month_ = 0;                          // From 1, if it has a name.
  std::optional<int> hour_;
  double seconds_ = 0;  // Since that hour, less the zone's offset.
  bool has_dots_ = false;
};

// Parses a time such as 20240131 or 20240131235959.
std::optional<double> ParseWithoutMarks(std::string_view text) {
  if ((text.size() != 8 && text.size() != 14) ||
      !(text.starts_with("19") || text.starts_with("20")))
    return std::nullopt;
  std::string marked =
      fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 2));
  if (text.size() == 14)
    marked += fmt::format(" {}:{}:{}", text.substr(8, 2), text.substr(10, 2), text.substr(12));
  const std::optional<Stamp> stamp = Stamp::Scan(marked);
  return stamp ? stamp->Seconds(DateOrder::kUnknown) : std::nullopt;
}

}  // namespace

TimeFormat::TimeFormat(std::span<const std::string_view> values, DateOrder order) : order_(order) {
  std::vector<std::string_view> numbers(values.begin(), values.end());
  std::erase_if(numbers, [](std::string_view value) { return !AsDouble(value); });
  for (const std::string_view value : values) LearnOrder(value);
  if (numbers.empty()) return;
  const auto lacks_marks = [](std::string_view text) {
    return ParseWithoutMarks(text).has_value();
  };
  if (std::ranges::all_of(numbers, lacks_marks)) numbers_ = Numbers::kDatesWithoutMarks;
  if (std::ranges::all_of(numbers, IsSpreadsheetDay)) numbers_ = Numbers::kSpreadsheetDays;
}

void TimeFormat::LearnOrder(std::string_view value) {
  if (order_ != DateOrder::kUnknown) return;
  const std::optional<Stamp> stamp = Stamp::Scan(value);
  if (!stamp || !stamp->NeedsOrder()) return;
  const bool day_first = stamp->Seconds(DateOrder::kDayFirst).has_value();
  if (day_first != stamp->Seconds(DateOrder::kMonthFirst).has_value())
    order_ = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  needs_order_ = needs_order_ || !stamp->has_dots();
}

absl::StatusOr<double> TimeFormat::Parse(std::string_view text) const {
  std::optional<double> seconds = AsDouble(text);
  if (seconds && numbers_ == Numbers::kDatesWithoutMarks) {
    seconds = ParseWithoutMarks(text);
  } else if (seconds && numbers_ == Numbers::kSpreadsheetDays) {
    constexpr double kDayOf1970 = 25'569;
    seconds = (*seconds - kDayOf1970) * kDay;
  } else if (seconds) {
    constexpr double kYear5000 = 1e11;
    for (int units = 0; units < 3 && std::abs(*seconds) >= kYear5000; ++units) *seconds /= 1000;
  } else if (IsMissing(text)) {
    return -std::numeric_limits<double>::infinity();
  } else if (const std::optional<Stamp> stamp = Stamp::Scan(text)) {
    seconds = stamp->Seconds(order_);
    const auto other = stamp->Seconds(DateOrder::kMonthFirst);
    if (order_ == DateOrder::kUnknown && !seconds) seconds = other;
    if (order_ == DateOrder::kUnknown && other && other != seconds && !stamp->has_dots()) {
      return InvalidArgument(
          "the time {} may have the day or the month first; give --day-first or --month-first",
          Quoted(text));
    }
  }
  if (seconds) return *seconds;
  return InvalidArgument("{} is no time, such as 2024-01-31 08:16 or 1706688960", Quoted(text));
}

bool IsDate(std::string_view text) {
  const std::optional<Stamp> stamp = Stamp::Scan(text);
  return stamp && (stamp->Seconds(DateOrder::kDayFirst) || stamp->Seconds(DateOrder::kMonthFirst));
}

bool IsSpreadsheetDay(std::string_view text) {
  const double days = AsDouble(text).value_or(0);
  return days >= 20'000 && days < 80'000;
}

bool IsUnixTime(std::string_view text) {
  return (text.size() == 10 || text.size() == 13) && text[0] == '1' && AsDouble(text);
}

bool IsTimeOfDay(std::string_view text) {
  const std::optional<Stamp> stamp = Stamp::Scan(text);
  return stamp && stamp->is_time_of_day();
}

bool IsTime(std::string_view text) {
  constexpr double kEarliestUnixTime = 1e8;  // In 1973.
  if (const std::optional<double> number = AsDouble(text))
    return *number >= kEarliestUnixTime || ParseWithoutMarks(text);
  return IsDate(text) || IsTimeOfDay(text);
}

}  // namespace factord::tabular
