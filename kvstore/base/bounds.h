// Range checks for numeric settings. Each error names the field and the value.

#ifndef FACTORD_KVSTORE_BASE_BOUNDS_H_
#define FACTORD_KVSTORE_BASE_BOUNDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {

// Settings are used as float32, so they must lie well inside its range.
inline constexpr double kLargestSetting = 1e30;
inline constexpr double kSmallestEpsilon = 1e-30;

inline absl::Status CheckBetween(std::string_view field, double value, double lowest,
                                 double highest = kLargestSetting) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  return InvalidArgument("{} is {}; it must be from {} to {}", field, value, lowest, highest);
}

inline absl::Status CheckBelowOne(std::string_view field, double value) {
  if (value >= 0 && static_cast<float>(value) < 1) return absl::OkStatus();
  return InvalidArgument("{} is {}; it must be at least 0 and below 1", field, value);
}

inline absl::Status CheckEnum(std::string_view field, const google::protobuf::EnumDescriptor& type,
                              int value) {
  if (type.FindValueByNumber(value) != nullptr) return absl::OkStatus();
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) names.emplace_back(type.value(i)->name());
  return InvalidArgument("{} is {}, which this server does not know; it has {}", field, value,
                         QuotedList(names));
}

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_BOUNDS_H_
