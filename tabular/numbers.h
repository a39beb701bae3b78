// The parsing of numbers in a table's fields.

#ifndef FACTORD_TABULAR_NUMBERS_H_
#define FACTORD_TABULAR_NUMBERS_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace factord::tabular {

// Settles what "1,250" and "1.250" mean. Other numbers show their own mark.
enum class DecimalMark : uint8_t {
  kLikelyPoint,  // The first is an error, and the second just over 1.
  kUnknown,      // Both are errors.
  kPoint,
  kComma,
};

// Parses `text` if all of it is one number as programs write them, including NaN and infinity.
std::optional<float> ParseNumber(std::string_view text);

// Parses a finite number. Unlike ParseNumber, it also accepts "4,5", "1,234.5", "1.234,5", "1 234",
// and "true", "false", "yes" and "no" or their first letters. An error names the field as `what`.
absl::StatusOr<float> ParseFinite(std::string_view what, std::string_view text, DecimalMark mark);

// Returns whether `text` is a number with a decimal point or a decimal comma.
bool IsNumber(std::string_view text);

// Infers the decimal mark from a column's values. `semicolons` says that semicolons separate the
// table's fields.
DecimalMark MarkOf(std::span<const std::string_view> values, bool semicolons = false);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_NUMBERS_H_
