#ifndef FACTORD_SERVICE_GRPC_CONNECTION_H_
#define FACTORD_SERVICE_GRPC_CONNECTION_H_

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "service/base/connection_limit.h"
#include "service/base/request_budget.h"

namespace factord::service {

// Tracks the calls and the memory of one connection, whose socket gRPC owns.
//
// gRPC buffers a message until it is whole, however long it is, and does not say how much it holds.
// So this class claims from the budget what the kernel has received, less the messages that calls
// have been given.
//
// Thread-safe.
class GrpcConnection {
 public:
  // A call that waits for a message.
  class Reader {
   public:
    virtual ~Reader() = default;

    // Ends the call.
    virtual void End(const absl::Status& status) = 0;
  };

  // `descriptor` is -1 for a connection that has been closed already.
  GrpcConnection(int descriptor, RequestBudget& budget);

  bool is_open() const;
  void Close() const;

  ConnectionState state() const;
  Progress& progress() { return progress_; }

  // BeginCall returns true if the caller must start to call Sweep. A call is busy while the server
  // is working on it.
  bool BeginCall();
  void SetCallBusy(bool busy);
  void EndCall();

  // Runs `start`, which asks gRPC for a message of up to `max_bytes`.
  void BeginRead(Reader& reader, size_t max_bytes, absl::FunctionRef<void()> start);

  // Ends a read. `bytes` is the size of the message, if one came. Returns false if a sweep has
  // ended the call meanwhile.
  bool EndRead(Reader& reader, std::optional<size_t> bytes);

  // Renews the claim, and ends the waiting calls if it cannot. Returns false once there are no
  // calls, and sweeps can stop. Only one thread may call it.
  bool Sweep();

 private:
  struct Read {
    size_t max_bytes = 0;
    Progress::Clock::time_point start;
  };

  // These need mutex_.
  void CountTraffic();
  size_t held_bytes() const;
  bool holds_too_much() const;
  absl::Status RenewClaim();

  RequestBudget& budget_;
  const int descriptor_;
  const ino_t inode_;
  Progress progress_;
  Claim claim_;

  mutable std::mutex mutex_;  // Guards the rest.
  size_t calls_ = 0;
  size_t busy_calls_ = 0;
  bool trusted_ = false;
  bool swept_ = false;
  std::map<Reader*, Read> readers_;
  uint64_t received_ = 0;  // By the kernel, at the last sweep.
  uint64_t sent_ = 0;
  int64_t unfinished_ = 0;  // Negative where messages have come whole since the last sweep.
  bool held_too_much_ = false;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_GRPC_CONNECTION_H_
