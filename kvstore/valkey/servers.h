#ifndef FACTORD_KVSTORE_VALKEY_SERVERS_H_
#define FACTORD_KVSTORE_VALKEY_SERVERS_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/valkey/connection.h"
#include "kvstore/valkey/server_info.h"
#include "kvstore/valkey/slot_map.h"

namespace factord::kvstore {

// A pool of connections to a Valkey's servers, with what is known of each server. A server that has
// failed is not waited for again, until a Survey finds it well.
//
// An address can come to lead to another server while the connections to the old one stay open, as
// when a managed service moves its name to a new primary. Only a new connection shows that, so each
// address is dialed again every second, and the connections to any other server are closed.
//
// Thread-safe.
class Servers {
 public:
  struct PooledConnection {
    std::unique_ptr<Connection> connection;
    int live_replicas = 0;
  };

  struct Primary {
    std::string address;
    ServerInfo info;
  };

  explicit Servers(ValkeyOptions options) : options_(std::move(options)) {}

  const ValkeyOptions& options() const { return options_; }

  // Learns the slots anew, and tries each primary. One thread at a time may call it, and the
  // first call must succeed before any other method's.
  absl::Status Survey();

  // Returns the slots as they are now.
  std::shared_ptr<const SlotMap> slots() const;
  void Move(uint16_t slot, const std::string& address);

  // Returns the primaries that answer, as they were last seen.
  std::vector<Primary> Primaries() const;

  // Returns the addresses of all servers that are known, replicas too.
  std::vector<std::string> Addresses() const;

  // Opens a connection that is no part of the pool.
  absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& address) {
    return Connection::Open(address, options_, tls_);
  }

  absl::StatusOr<PooledConnection> Borrow(const std::string& address);

  // Gives a connection back to the pool. `status` tells how its last use ended.
  void Return(const std::string& address, std::unique_ptr<Connection> connection,
              const absl::Status& status);

 private:
  struct Server {
    uint64_t id = 0;  // Of the server that the address led to when it was last dialed.
    std::chrono::steady_clock::time_point dialed;
    std::vector<std::unique_ptr<Connection>> idle;  // All to that server.
    absl::Status failure;
    std::optional<ServerInfo> info;  // From when it was last found to be a primary.
  };

  absl::StatusOr<std::unique_ptr<Connection>> Dial(const std::string& address);
  void RedialIfDue(const std::string& address);

  // Returns an idle connection, or else a new one.
  absl::StatusOr<std::unique_ptr<Connection>> Connect(const std::string& address);
  absl::StatusOr<Answer> Ask(const std::string& address, const Command& command);
  std::vector<std::string> AddressesToAsk();
  absl::StatusOr<SlotMap> AskForSlots(const std::string& address);
  absl::StatusOr<SlotMap> FindOnlyPrimary();

  // Returns a server's INFO, or an error unless it is a primary.
  absl::StatusOr<ServerInfo> AskPrimary(const std::string& address);

  // Calls AskPrimary and remembers the result.
  absl::StatusOr<ServerInfo> Probe(const std::string& address);

  const ValkeyOptions options_;
  TlsClient tls_{options_};
  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const SlotMap> slots_;
  std::map<std::string, Server> servers_;
  size_t surveys_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_SERVERS_H_
