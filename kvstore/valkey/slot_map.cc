#include "kvstore/valkey/slot_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace factord::kvstore {
namespace {

// A server that does not know its own host leaves it out.
std::string WithHost(const std::string& address, const std::string& from) {
  return address.starts_with(':') && address.rfind(':') == 0
             ? from.substr(0, from.rfind(':')) + address
             : address;
}

}  // namespace

std::optional<Redirect> Redirect::Parse(std::string_view error, const std::string& from) {
  const bool moved = error.starts_with("MOVED ");
  if (!moved && !error.starts_with("ASK ")) return std::nullopt;
  return Redirect{WithHost(std::string(error.substr(error.rfind(' ') + 1)), from), moved};
}

SlotMap::SlotMap(const Reply& ranges, const std::string& from) : addresses_{from} {
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Reply range = ranges[i];  // The first slot, the last, the primary, and its replicas.
    for (size_t server = 2; server < range.size(); ++server) {
      const uint16_t index = IndexOf(
          WithHost(fmt::format("{}:{}", range[server][0].text(), range[server][1].number()), from));
      if (server > 2) continue;
      primaries_[addresses_[index]] = static_cast<int>(range.size()) - 3;
      for (size_t slot = range[0].number(); slot <= range[1].number() && slot < kValkeySlots;
           ++slot) {
        owners_[slot] = index;
      }
    }
  }
}

uint16_t SlotMap::IndexOf(const std::string& address) {
  const size_t index = std::ranges::find(addresses_, address) - addresses_.begin();
  if (index == addresses_.size()) addresses_.push_back(address);
  return index;
}

SlotSet SlotMap::SlotsOf(const std::string& address) const {
  const size_t index = std::ranges::find(addresses_, address) - addresses_.begin();
  SlotSet slots;
  for (size_t slot = 0; slot < kValkeySlots; ++slot) slots[slot] = owners_[slot] == index;
  return slots;
}

std::vector<std::string> SlotMap::OneKeyOnEachServer(const std::string& prefix) const {
  std::set<uint16_t> lacking(owners_.begin(), owners_.end());
  std::vector<std::string> keys;
  for (size_t number = 0; !lacking.empty(); ++number) {
    std::string key = prefix + std::to_string(number);
    if (lacking.erase(owners_[SlotOfKey(key)]) > 0) keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace factord::kvstore
