// Times, as fields spell them.

#ifndef FACTORD_TABULAR_TIMES_H_
#define FACTORD_TABULAR_TIMES_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace factord::tabular {

// Settles what 01/02/2024 means.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

// How one column writes its times.
class TimeFormat {
 public:
  // `values` are some of the column's, and show what `order` leaves open.
  explicit TimeFormat(std::span<const std::string_view> values = {},
                      DateOrder order = DateOrder::kUnknown);

  // Whether it has met dates, and none that shows which of day and month comes first.
  bool lacks_order() const { return needs_order_ && order_ == DateOrder::kUnknown; }

  // Takes what one more value shows of that.
  void LearnOrder(std::string_view value);

  // In Unix seconds, from ISO 8601, a spreadsheet's date, or Unix seconds, milli-, micro- or
  // nanoseconds. A time with no zone is taken as UTC. A missing one is minus infinity.
  absl::StatusOr<double> Parse(std::string_view text) const;

 private:
  // What a column of plain numbers counts.
  enum class Numbers : uint8_t { kUnixTime, kSpreadsheetDays, kDatesWithoutMarks };

  DateOrder order_;
  bool needs_order_ = false;
  Numbers numbers_ = Numbers::kUnixTime;
};

// Whether it is a date in words or with marks between its parts, perhaps with a time of day.
bool IsDate(std::string_view text);

// Whether it is the number that a spreadsheet gives a day from 1954 to 2119.
bool IsSpreadsheetDay(std::string_view text);

// Whether it is in seconds or milliseconds, from 2001 to 2033.
bool IsUnixTime(std::string_view text);

// Whether it is a time of day alone.
bool IsTimeOfDay(std::string_view text);

// Whether it is a date, even such as 20240131, a time of day, or a number as large as a Unix time.
bool IsTime(std::string_view text);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_TIMES_H_
