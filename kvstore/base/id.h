// The id of a row, and how ids are hashed.

#ifndef FACTORD_KVSTORE_BASE_ID_H_
#define FACTORD_KVSTORE_BASE_ID_H_

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace factord::kvstore {

inline constexpr size_t kMaxIdBytes = 256;

// Scrambles `x` with a bijection in which every input bit affects every output bit. Rows' initial
// values depend on it, so it must never change.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Checks that `text` can be an id: 1 to kMaxIdBytes bytes of UTF-8.
absl::Status CheckIdText(std::string_view text);

// The key of a row: an integer or a string. Like a string_view, it borrows its text.
class Id {
 public:
  Id() = default;
  explicit Id(int64_t value) : value_(value) {}

  // Text that is an int64 in canonical decimal form becomes that integer.
  // `text` must pass CheckIdText.
  explicit Id(std::string_view text);

  bool is_text() const { return text_ != nullptr; }
  int64_t value() const { return value_; }
  std::string_view text() const { return {text_, static_cast<size_t>(value_)}; }
  std::string ToString() const;

  // Returns a hash that depends only on the id and the seed, so all processes agree on it.
  uint64_t Hash(uint64_t seed) const {
    return is_text() ? HashText(seed) : Mix(static_cast<uint64_t>(value_) + seed);
  }

  friend bool operator==(const Id& a, const Id& b) {
    return a.value_ == b.value_ &&
           (a.text_ == b.text_ || (a.is_text() && b.is_text() && a.text() == b.text()));
  }

  // Integers come before text.
  friend bool operator<(const Id& a, const Id& b) {
    if (a.is_text() != b.is_text()) return b.is_text();
    return a.is_text() ? a.text() < b.text() : a.value_ < b.value_;
  }

 private:
  uint64_t HashText(uint64_t seed) const;

  const char* text_ = nullptr;
  int64_t value_ = 0;  // The length, for text.
};

// Returns a seed for hash tables that clients cannot guess, and so cannot make collide.
uint64_t SecretSeed();

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_ID_H_
