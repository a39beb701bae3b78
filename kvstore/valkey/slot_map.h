#ifndef FACTORD_KVSTORE_VALKEY_SLOT_MAP_H_
#define FACTORD_KVSTORE_VALKEY_SLOT_MAP_H_

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/valkey/command.h"

namespace factord::kvstore {

inline constexpr size_t kValkeySlots = 16384;
using SlotSet = std::bitset<kValkeySlots>;

// As the cluster specification has it: a CRC-16 of the key, or of what it has between braces.
uint16_t SlotOfKey(std::string_view key);

// A server's word that a key is elsewhere.
struct Redirect {
  // Nothing for any other error. `from` is the address of the server that sent it.
  static std::optional<Redirect> Parse(std::string_view error, const std::string& from);

  std::string address;
  bool lasting = false;  // MOVED. After ASK, the slot is still on its way.
};

// Which server has which keys.
class SlotMap {
 public:
  // A single server has them all.
  explicit SlotMap(const std::string& address) : addresses_{address}, primaries_{{address, 0}} {}

  // From what the server at `from` answers to CLUSTER SLOTS. It is given the slots that have none.
  SlotMap(const Reply& ranges, const std::string& from);

  const std::string& AddressOf(std::string_view key) const {
    return addresses_[owners_[SlotOfKey(key)]];
  }
  void Move(std::string_view key, const std::string& address);
  SlotSet SlotsOf(const std::string& address) const;

  // A key on each server that has slots: `prefix`, which must have no braces, and a number.
  std::vector<std::string> OneKeyOnEachServer(const std::string& prefix) const;

  // With the number of replicas that each has, failed ones aside.
  const std::map<std::string, int>& primaries() const { return primaries_; }

  // Replicas too.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  uint16_t IndexOf(const std::string& address);

  std::vector<std::string> addresses_;
  std::vector<uint16_t> owners_ = std::vector<uint16_t>(kValkeySlots);  // Into addresses_.
  std::map<std::string, int> primaries_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_SLOT_MAP_H_
