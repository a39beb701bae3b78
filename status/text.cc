#include "status/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace factord {
namespace {

struct Character {
  uint32_t code = 0;
  size_t bytes = 0;  // 0 if the text does not start with valid UTF-8.
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1};
  const size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return {};
  uint32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLowestCode = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLowestCode[bytes] || code > 0x10ffff || surrogate) return {};
  return {code, bytes};
}

bool IsControl(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

}  // namespace

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const size_t bytes = FirstCharacter(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.bytes == 0 || IsControl(character.code)) {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
      text.remove_prefix(1);
    } else {
      result += text.substr(0, character.bytes);
      text.remove_prefix(character.bytes);
    }
  }
  return result;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 80;
  return fmt::format("\"{}{}\"", Printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

std::string QuotedList(const std::vector<std::string>& names) {
  constexpr size_t kMaxShown = 12;
  if (names.empty()) return "none";
  std::string result = Quoted(names.front());
  for (size_t i = 1; i < names.size(); ++i) {
    if (i == kMaxShown) return fmt::format("{} and {} more", result, names.size() - i);
    result += ", " + Quoted(names[i]);
  }
  return result;
}

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  const int power = std::min((static_cast<int>(std::bit_width(bytes)) - 1) / 10, 4);
  return fmt::format("{:.1f} {}iB", std::ldexp(bytes, -10 * power), "KMGT"[power - 1]);
}

}  // namespace factord
