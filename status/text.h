// Functions that format users' text, and sizes, for error messages and logs.

#ifndef FACTORD_STATUS_TEXT_H_
#define FACTORD_STATUS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace factord {

bool IsUtf8(std::string_view text);

// Escapes control characters and invalid UTF-8, so that the text stays on one
// line and cannot steer a terminal.
std::string Printable(std::string_view text);

// Returns Printable(text) in double quotes, cut short if it is long.
std::string Quoted(std::string_view text);

// Returns the first few names, quoted and joined by commas, or "none".
std::string QuotedList(const std::vector<std::string>& names);

template <typename Map>
std::string QuotedKeys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return QuotedList(keys);
}

// Formats a size for a person, such as "1.5 GiB".
std::string SizeText(uint64_t bytes);

}  // namespace factord

#endif  // FACTORD_STATUS_TEXT_H_
