// The parsing of dates and times in a table's fields.

#ifndef FACTORD_TABULAR_TIMES_H_
#define FACTORD_TABULAR_TIMES_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace factord::tabular {

// Settles what 01/02/2024 means.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

// The format of one column's times.
class TimeFormat {
 public:
  // Infers the format from `values`, a sample of the column. They settle `order` if it is unknown.
  explicit TimeFormat(std::span<const std::string_view> values = {},
                      DateOrder order = DateOrder::kUnknown);

  // Returns whether it has seen dates, but none that shows whether day or month comes first.
  bool lacks_order() const { return needs_order_ && order_ == DateOrder::kUnknown; }

  // Learns the order of day and month from `value`, if that shows it.
  void LearnOrder(std::string_view value);

  // Returns Unix seconds, given ISO 8601, a spreadsheet's date, or Unix seconds, milli-, micro- or
  // nanoseconds. A time with no zone is taken as UTC. A missing one is minus infinity.
  absl::StatusOr<double> Parse(std::string_view text) const;

 private:
  // What a column of plain numbers counts.
  enum class Numbers : uint8_t { kUnixTime, kSpreadsheetDays, kDatesWithoutMarks };

  DateOrder order_;
  bool needs_order_ = false;
  Numbers numbers_ = Numbers::kUnixTime;
};

// Returns whether `text` is a date in words or with marks between its parts, perhaps with a time of
// day.
bool IsDate(std::string_view text);

// Returns whether `text` is the number that a spreadsheet gives a day from 1954 to 2119.
bool IsSpreadsheetDay(std::string_view text);

// Returns whether `text` is a Unix time in seconds or milliseconds, from 2001 to 2033.
bool IsUnixTime(std::string_view text);

// Returns whether `text` is a time of day alone.
bool IsTimeOfDay(std::string_view text);

// Returns whether `text` is a date, even such as 20240131, a time of day, or a number as large as a
// Unix time.
bool IsTime(std::string_view text);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_TIMES_H_
