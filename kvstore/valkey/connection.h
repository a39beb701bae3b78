#ifndef FACTORD_KVSTORE_VALKEY_CONNECTION_H_
#define FACTORD_KVSTORE_VALKEY_CONNECTION_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <string>

#include "kvstore/valkey/command.h"
#include "kvstore/valkey/options.h"
#include "kvstore/valkey/server_info.h"

struct redisContext;

namespace factord::kvstore {

// To one server. It blocks, though never for long, and is of no use after an error.
class Connection {
 public:
  // What a server may take to answer, and how much more for each byte of the commands.
  static constexpr std::chrono::milliseconds kPatience{2000};
  static std::chrono::milliseconds TimeFor(size_t bytes) {
    return std::chrono::milliseconds(bytes >> 15);
  }

  // FAILED_PRECONDITION if the server is too old, may evict keys, or refuses the password.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& address,
                                                          const ValkeyOptions& options);

  const std::string& address() const { return address_; }

  // What the server said when the connection was opened.
  const ServerInfo& server() const { return server_; }

  // The address of this end, with no port.
  std::string local_host() const;

  // Of an idle one: whether the server has not closed it.
  bool IsOpen() const;

  void Queue(const Command& command);
  size_t queued_bytes() const { return queued_bytes_; }
  absl::Status Send();

  // An error reply is an answer too.
  absl::StatusOr<Answer> Receive();

  // All three, for which an error reply is an error.
  absl::StatusOr<Answer> Ask(const Command& command);

 private:
  struct Close {
    void operator()(redisContext* context) const;
  };

  Connection(std::string address, redisContext* context)
      : address_(std::move(address)), context_(context) {}

  absl::Status Authenticate(const ValkeyOptions& options);
  absl::Status Meet();
  absl::Status Failure() const;

  const std::string address_;
  const std::unique_ptr<redisContext, Close> context_;
  size_t queued_bytes_ = 0;
  std::chrono::milliseconds patience_{0};  // That the socket is set to.
  ServerInfo server_;
};

// What an error reply from the server at `address` means to a caller.
absl::Status StatusOfError(const std::string& address, std::string_view error);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_CONNECTION_H_
