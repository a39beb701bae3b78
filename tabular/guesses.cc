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

// Counts the columns whose range includes the median of all the columns' values.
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

// Counts the columns that share a value with the first.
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

// Returns how many columns are left for ids, once a time and a rating are taken off the end.
size_t WidthOfIds(const Preview& table) {
  size_t width = table.width;
  const auto ends_with = [&](bool (*test)(std::string_view)) {
    return width > 2 && table.Mostly(width - 1, test);
  };
  // In the third place, any large number may be an item.
  while (ends_with(IsDate) || ends_with(width > 3 ? IsTime : IsUnixTime)) --width;
  if (width != 3 || !table.header.empty()) return width;
  const float top = width < table.width ? 10 : 5;
  const auto is_rating = [&](std::string_view value) {
    return IsNumber(value) && ParseFinite("", value, DecimalMark::kPoint).value_or(0) <= top;
  };
  return std::ranges::all_of(table.ValuesOf(2), is_rating) ? 2 : 3;
}

// Recognizes an ISBN by its check digit. One in eleven other numbers passes too.
bool IsIsbn(std::string_view value) {
  if (value.size() != 10) return false;
  int sum = 0;
  for (int weight = 1; const char digit : value) sum += weight++ * (digit - '0');
  return sum % 11 == 0;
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

absl::Status CheckNoBaskets(const Preview& table) {
  std::set<size_t> lengths;
  bool words = true;
  for (const Fields& row : table.rows) {
    const auto gap = std::ranges::find(row, "");
    if (std::count(gap, row.end(), "") < row.end() - gap) return absl::OkStatus();
    lengths.insert(gap - row.begin());
    words = words && std::ranges::none_of(row, IsNumber) && std::ranges::none_of(row, IsTime);
  }
  // Events may lack a last field or two, but then seldom have nothing besides their ids.
  const bool bare = lengths.contains(2) && table.width > 3;
  const size_t fewest = !bare ? 4 : words ? 2 : 3;
  if (lengths.size() < fewest) return absl::OkStatus();
  return InvalidArgument(
      "its rows fill from {} to {} fields, as if each listed a basket's items, and a row has to be "
      "one event: a user, an item and any label",
      *lengths.begin(), *lengths.rbegin());
}

absl::Status CheckHoldsIds(const Preview& table, size_t column, std::string_view what) {
  constexpr size_t kFewestRows = 8;
  const Values values = table.ValuesOf(column);
  const bool many = table.rows.size() >= kFewestRows;
  const char* fault = nullptr;
  if (many && 4 * values.size() < table.rows.size()) fault = "is mostly empty";
  if (many && 4 * std::ranges::count_if(values, IsFraction) > std::ssize(values))
    fault = "holds fractions";
  // Ids may look like Unix times, and the item's have to be ids if no later column could be.
  const bool unix_times = many && table.Mostly(column, IsUnixTime) &&
                          !table.Mostly(column, IsIsbn) && (column == 0 || WidthOfIds(table) > 2);
  if (unix_times || table.Mostly(column, IsDate)) fault = "holds times";
  if (fault == nullptr) return absl::OkStatus();
  return InvalidArgument("{} {}, so it is not {}", table.NameOf(column), fault, what);
}

// Where no other columns could be a user and an item, one row for each user is fine.
UserGuess::UserGuess(const Preview& table, size_t column)
    : name_(table.NameOf(column)), may_count_(WidthOfIds(table) > 2) {}

void UserGuess::Add(std::string_view value) {
  if (IsMissing(value)) return;
  ++rows_;
  constexpr size_t kMaxRemembered = 1000;
  const bool repeats = value == last_ || distinct_.contains(value);
  if (distinct_.size() < kMaxRemembered) distinct_.emplace(value);
  double number = 0;
  may_count_ = may_count_ && !repeats && absl::SimpleAtod(std::string(value), &number);
  rises_ += rows_ > 1 && number > last_number_ ? 1 : 0;
  largest_ = std::max(largest_, std::abs(number));
  last_number_ = number;
  if (value == last_) return;
  last_ = value;
  ++runs_;
}

absl::Status UserGuess::Check(bool more) const {
  constexpr size_t kFewestCounted = 8;
  constexpr size_t kFewestOfTwo = 12;
  // Shuffled, an index still has no number far past the count of rows, even if some were dropped.
  const bool counts =
      rises_ == 0 || rises_ + 1 == rows_ || largest_ < 2 * static_cast<double>(rows_);
  if (may_count_ && counts && rows_ >= kFewestCounted)
    return InvalidArgument("{} counts the rows, so it is not the user", name_);
  if (distinct_.size() != 2 || rows_ < kFewestOfTwo || (more && runs_ == 2))
    return absl::OkStatus();
  return InvalidArgument("{} has only the values {} and {}, so it is not the user", name_,
                         Quoted(*distinct_.begin()), Quoted(*distinct_.rbegin()));
}

}  // namespace factord::tabular
