#ifndef FACTORD_KVSTORE_VALKEY_CONNECTION_H_
#define FACTORD_KVSTORE_VALKEY_CONNECTION_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "kvstore/valkey/command.h"
#include "kvstore/valkey/options.h"
#include "kvstore/valkey/server_info.h"
#include "kvstore/valkey/tls.h"

struct redisContext;

namespace factord::kvstore {

// A connection to one Valkey server. Its calls block, with a timeout, and it is unusable after an
// error.
class Connection {
 public:
  // A server may take this long to answer, and TimeFor longer for the bytes of the commands.
  static constexpr std::chrono::milliseconds kTimeout{2000};
  static std::chrono::milliseconds TimeFor(size_t bytes) {
    return std::chrono::milliseconds(bytes >> 15);
  }

  // Connects, or returns FAILED_PRECONDITION if the server is too old, may evict keys, is not
  // trusted, or refuses the password.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& address,
                                                          const ValkeyOptions& options,
                                                          TlsClient& tls);

  const std::string& address() const { return address_; }

  // Returns what the server said when the connection was opened.
  const ServerInfo& server() const { return server_; }

  // Returns the address of this end, with no port.
  std::string local_host() const;

  // Returns whether an idle connection is still open at the server's end.
  bool IsOpen() const;

  // A script is sent whole the first time, and after that by its hash. A server that has dropped it
  // answers NOSCRIPT, and the next Queue sends it whole again.
  void Queue(const Command& command);
  size_t queued_bytes() const { return queued_.size(); }
  absl::Status Send();

  // Reads the next reply. An error reply counts as an answer, not as a failure.
  absl::StatusOr<Answer> Receive();

  // Queues, sends and receives one command. Here an error reply is a failure.
  absl::StatusOr<Answer> Ask(const Command& command);

 private:
  struct Close {
    void operator()(redisContext* context) const;
    void operator()(BIO* stream) const;
  };

  Connection(std::string address, redisContext* context)
      : address_(std::move(address)), context_(context) {}

  absl::Status OpenStream(const ValkeyOptions& options, TlsClient& tls);
  absl::Status Authenticate(const ValkeyOptions& options);
  absl::Status Handshake();
  void SetTimeout(std::chrono::milliseconds timeout);
  // Runs an operation on the stream until no signal interrupts it, and returns its positive result.
  absl::StatusOr<size_t> Transfer(absl::FunctionRef<int()> operation) const;
  absl::Status Failure(std::string_view cause) const;

  const std::string address_;
  // hiredis dials and parses. The bytes go through OpenSSL, since Debian's hiredis has no TLS.
  const std::unique_ptr<redisContext, Close> context_;
  std::unique_ptr<BIO, Close> stream_;
  std::string queued_;
  size_t unanswered_ = 0;                               // The commands that have been queued.
  std::shared_ptr<ReplyMemory> reply_memory_;           // For their replies.
  std::map<const Script*, std::string> script_hashes_;  // Of those that the server has.
  std::chrono::milliseconds timeout_{0};                // The socket's present setting.
  ServerInfo server_;
};

// Converts an error reply from the server at `address` to a status.
absl::Status StatusOfError(const std::string& address, std::string_view error);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_CONNECTION_H_
