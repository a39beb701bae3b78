// The routing of keys to the servers of a Valkey cluster.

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

using SlotSet = std::bitset<kValkeySlots>;

// A MOVED or ASK reply, which says that a key is on another server.
struct Redirect {
  // Returns nothing for any other error. `from` is the address of the server that sent it.
  static std::optional<Redirect> Parse(std::string_view error, const std::string& from);

  std::string address;
  bool lasting = false;  // MOVED. After ASK, the slot is still on its way.
};

// A map from keys to the servers that have them.
class SlotMap {
 public:
  // Gives all slots to a single server.
  explicit SlotMap(const std::string& address) : addresses_{address}, primaries_{{address, 0}} {}

  // Parses the reply of the server at `from` to CLUSTER SLOTS. Slots with no owner go to that
  // server.
  SlotMap(const Reply& ranges, const std::string& from);

  const std::string& AddressOf(uint16_t slot) const { return addresses_[owners_[slot]]; }
  void Move(uint16_t slot, const std::string& address) { owners_[slot] = IndexOf(address); }
  SlotSet SlotsOf(const std::string& address) const;

  // Returns a key on each server that has slots. Each is `prefix`, which must have no braces, and a
  // number.
  std::vector<std::string> OneKeyOnEachServer(const std::string& prefix) const;

  // Returns each primary with the number of its replicas that have not failed.
  const std::map<std::string, int>& primaries() const { return primaries_; }

  // Returns the addresses of all servers, replicas too.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  uint16_t IndexOf(const std::string& address);

  std::vector<std::string> addresses_;
  std::vector<uint16_t> owners_ = std::vector<uint16_t>(kValkeySlots);  // Into addresses_.
  std::map<std::string, int> primaries_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_SLOT_MAP_H_
