// Numbers, as fields spell them.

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

// Nothing unless all of `text` is one number as programs write them. That can be NaN or infinite.
std::optional<float> ParseNumber(std::string_view text);

// Also takes "4,5", "1,234.5", "1.234,5", "1 234", and "true", "false", "yes" and "no" or their
// first letters. `what` is for the error.
absl::StatusOr<float> ParseFinite(std::string_view what, std::string_view text, DecimalMark mark);

// Whether it is a number under either mark.
bool IsNumber(std::string_view text);

// The mark that a column's values show. `semicolons` says that those part its table's fields.
DecimalMark MarkOf(std::span<const std::string_view> values, bool semicolons = false);

}  // namespace factord::tabular

#endif  // FACTORD_TABULAR_NUMBERS_H_
