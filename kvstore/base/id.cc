#include "kvstore/base/id.h"

#include <xxhash.h>

#include <charconv>
#include <optional>
#include <random>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

std::optional<int64_t> CanonicalInteger(std::string_view text) {
  if ((text.starts_with('0') && text.size() > 1) || text.starts_with("-0")) return std::nullopt;
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace

absl::Status CheckIdText(std::string_view text) {
  if (text.empty()) return InvalidArgument("an id is empty; it needs 1 to {} bytes", kMaxIdBytes);
  if (text.size() > kMaxIdBytes) {
    return InvalidArgument("the id {} has {} bytes; the limit is {}", Quoted(text), text.size(),
                           kMaxIdBytes);
  }
  if (!IsUtf8(text)) return InvalidArgument("the id {} is not UTF-8", Quoted(text));
  return absl::OkStatus();
}

Id::Id(std::string_view text) {
  if (const std::optional<int64_t> integer = CanonicalInteger(text)) {
    value_ = *integer;
  } else {
    text_ = text.data();
    value_ = static_cast<int64_t>(text.size());
  }
}

std::string Id::ToString() const {
  return is_text() ? std::string(text()) : std::to_string(value_);
}

uint64_t Id::HashText(uint64_t seed) const { return XXH3_64bits_withSeed(text_, value_, seed); }

uint64_t SecretSeed() {
  static const uint64_t seed = [] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }();
  return seed;
}

}  // namespace factord::kvstore
