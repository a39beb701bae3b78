#include "kvstore/base/name.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {

absl::Status CheckName(std::string_view field, std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  };
  if (!name.empty() && name.size() <= 64 && absl::ascii_isalnum(name.front()) &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "{} is {}; a name is a letter or digit and up to 63 more letters, digits, '_', '.' or '-'",
      field, Quoted(name));
}

}  // namespace factord::kvstore
