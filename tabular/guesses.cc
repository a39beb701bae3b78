#include "tabular/guesses.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/numbers.h"
#include "tabular/times.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

using Values = std::vector<std::string_view>;

// How many of the columns have the median of them all within their range.
size_t CountAroundMedian(const std::vector<Values>& columns) {
  const auto number = [](std::string_view value) {
    return ParseFinite("", value, DecimalMark::kPoint).value_or(0);
  };
  std::vector<float> all;
  for (const Values& column : columns)
    std::ranges::transform(column, std::back_inserter(all), number);
  std::ranges::sort(all);
  const float median = all[all.size() / 2];
  return std::ranges::count_if(columns, [&](const Values& column) {
    const auto [lowest, highest] = std::ranges::minmax(column, {}, number);
    return number(lowest) <= median && median <= number(highest);
  });
}

// How many of the columns share a value with the first.
size_t CountSharingValues(const std::vector<Values>& columns) {
  const std::set<std::string_view> first(columns[0].begin(), columns[0].end());
  return std::ranges::count_if(columns, [&](const Values& column) {
    return std::ranges::any_of(column,
                               [&](std::string_view value) { return first.contains(value); });
  });
}

bool IsFraction(std::string_view value) {
  const float number = ParseFinite("", value, DecimalMark::kPoint).value_or(0);
  return number != std::floor(number);
}

// In seconds or milliseconds, from 2001 to 2033.
bool IsUnixTime(std::string_view value) {
  return (value.size() == 10 || value.size() == 13) && value[0] == '1' && IsNumber(value);
}

}  // namespace

absl::Status CheckOneEventARow(const Preview& table, size_t user) {
  constexpr size_t kFewest = 3;  // Columns, and values in each.
  const Values users = table.ValuesOf(user);
  if (std::set(users.begin(), users.end()).size() < users.size()) return absl::OkStatus();
  std::vector<Values> columns;
  const bool numbers =
      user + 1 < table.width &&
      !table.Mostly(user + 1, [](std::string_view value) { return !IsNumber(value); });
  for (size_t column = user + 1; column < table.width; ++column) {
    Values values = table.ValuesOf(column);
    if (values.size() >= kFewest && table.Mostly(column, IsNumber) == numbers)
      columns.push_back(std::move(values));
  }
  if (columns.size() < kFewest) return absl::OkStatus();
  const size_t alike = numbers ? CountAroundMedian(columns) : CountSharingValues(columns);
  if (5 * alike < 4 * columns.size()) return absl::OkStatus();
  return InvalidArgument(
      "the columns after {} hold the same sort of values, as if there were one for each item, and "
      "a row has to be one event: a user, an item and any label",
      table.NameOf(user));
}

absl::Status CheckHoldsIds(const Preview& table, size_t column, std::string_view what) {
  constexpr size_t kFewestRows = 8;
  const Values values = table.ValuesOf(column);
  const bool many = table.rows.size() >= kFewestRows;
  const char* fault = nullptr;
  if (many && 4 * values.size() < table.rows.size()) fault = "is mostly empty";
  if (many && 4 * std::ranges::count_if(values, IsFraction) > std::ssize(values))
    fault = "holds fractions";
  if (table.Mostly(column, IsDate) || (many && table.Mostly(column, IsUnixTime)))
    fault = "holds times";
  if (fault == nullptr) return absl::OkStatus();
  return InvalidArgument("{} {}, so it is not {}", table.NameOf(column), fault, what);
}

// With two columns there is no other that could be the user, so one row for each user is fine.
UserGuess::UserGuess(const Preview& table, size_t column)
    : name_(table.NameOf(column)), counts_(table.width > 2) {}

void UserGuess::Add(std::string_view value) {
  if (IsMissing(value)) return;
  ++rows_;
  if (distinct_.size() < 3) distinct_.emplace(value);
  double number = 0;
  counts_ = counts_ && absl::SimpleAtod(std::string(value), &number) && last_number_ < number;
  last_number_ = number;
  if (value == last_) return;
  last_ = value;
  ++runs_;
}

absl::Status UserGuess::Check(bool more) const {
  constexpr size_t kFewestCounted = 8;
  constexpr size_t kFewestOfTwo = 12;
  if (counts_ && rows_ >= kFewestCounted)
    return InvalidArgument("{} counts the rows, so it is not the user", name_);
  if (distinct_.size() != 2 || rows_ < kFewestOfTwo || (more && runs_ == 2))
    return absl::OkStatus();
  return InvalidArgument("{} has only the values {} and {}, so it is not the user", name_,
                         Quoted(*distinct_.begin()), Quoted(*distinct_.rbegin()));
}

}  // namespace factord::tabular
