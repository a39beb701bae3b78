#ifndef FACTORD_KVSTORE_VALKEY_SERVER_INFO_H_
#define FACTORD_KVSTORE_VALKEY_SERVER_INFO_H_

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace factord::kvstore {

// What a server says of itself in reply to INFO. Settings are read from there too, since managed
// services forbid CONFIG. The fields of a section that was not asked for are empty.
struct ServerInfo {
  static ServerInfo Parse(std::string_view text);

  // Fails if the server is too old, may evict keys, or is loading its data.
  absl::Status CheckUsable(const std::string& address) const;

  uint64_t id = 0;  // Names the process, so it changes with a restart.
  std::string version;
  std::string eviction_policy;
  bool loading = false;
  bool clustered = false;
  bool primary = false;

  int replicas = 0;       // Those that are connected and have their copy.
  int live_replicas = 0;  // Those of them that have answered lately.

  bool append_only = false;

  // With `appendfsync everysec`, a server that is syncing its append-only file answers writes and
  // holds them back in memory. After two seconds it appends them anyway, and counts that.
  bool holds_back_writes = false;
  uint64_t forced_appends = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_SERVER_INFO_H_
