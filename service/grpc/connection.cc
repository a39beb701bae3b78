#include "service/grpc/connection.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "proto/rpcs.h"
#include "status/errors.h"

namespace factord::service {
namespace {

constexpr size_t kWaitingCallBytes = 16 << 10;  // gRPC's state of a call, with its headers.

// The start of Linux's tcp_info. The C library's copy of it ends before the counters.
struct TcpCounters {
  std::array<std::byte, 120> other_fields{};
  uint64_t bytes_acked = 0;
  uint64_t bytes_received = 0;
};

ino_t InodeOf(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

GrpcConnection::GrpcConnection(int descriptor, RequestBudget& budget)
    : budget_(budget), descriptor_(descriptor), inode_(InodeOf(descriptor)), claim_(budget) {}

// gRPC does not report that it has closed a socket, but the descriptor then has another inode.
bool GrpcConnection::is_open() const { return inode_ != 0 && InodeOf(descriptor_) == inode_; }

void GrpcConnection::Close() const {
  // Unlike gRPC's descriptor, a copy cannot come to name another file after the check.
  const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return;
  if (InodeOf(copy) == inode_) shutdown(copy, SHUT_RDWR);
  close(copy);
}

ConnectionState GrpcConnection::state() const {
  const std::lock_guard lock(mutex_);
  return {busy_calls_ > 0, trusted_, progress_.since()};
}

bool GrpcConnection::BeginCall() {
  const std::lock_guard lock(mutex_);
  ++calls_;
  return !std::exchange(swept_, true);
}

void GrpcConnection::SetCallBusy(bool busy) {
  const std::lock_guard lock(mutex_);
  busy ? ++busy_calls_ : --busy_calls_;
  trusted_ = true;
}

void GrpcConnection::EndCall() {
  const std::lock_guard lock(mutex_);
  --calls_;
}

void GrpcConnection::BeginRead(Reader& reader, size_t max_bytes, absl::FunctionRef<void()> start) {
  const std::lock_guard lock(mutex_);
  if (readers_.empty()) progress_.Restart();
  readers_[&reader] = {max_bytes, Progress::Clock::now()};
  start();  // Before a sweep can end the call.
}

bool GrpcConnection::EndRead(Reader& reader, std::optional<size_t> bytes) {
  const std::lock_guard lock(mutex_);
  if (readers_.erase(&reader) == 0) return false;
  const bool was_claimed = unfinished_ > 0;
  if (bytes) {
    // This overestimates headers and framing, since any remainder would accumulate.
    unfinished_ -= static_cast<int64_t>(*bytes + *bytes / 64 + kWaitingCallBytes);
  } else {
    CountTraffic();
    unfinished_ -= unfinished_ / (std::ssize(readers_) + 1);  // Its own part is not known.
  }
  if (was_claimed) claim_.Resize(held_bytes()).IgnoreError();  // The call claims it from now on.
  return true;
}

void GrpcConnection::CountTraffic() {
  TcpCounters now;
  socklen_t size = sizeof(now);
  if (getsockopt(descriptor_, IPPROTO_TCP, TCP_INFO, &now, &size) != 0 || !is_open()) return;
  const uint64_t received = now.bytes_received - std::exchange(received_, now.bytes_received);
  progress_.Add(received + now.bytes_acked - std::exchange(sent_, now.bytes_acked));
  unfinished_ =
      readers_.empty() ? 0 : std::max<int64_t>(0, unfinished_ + static_cast<int64_t>(received));
}

size_t GrpcConnection::held_bytes() const {
  return std::max<int64_t>(0, unfinished_) + (calls_ - busy_calls_) * kWaitingCallBytes;
}

// Returns true if gRPC buffers more than the budget or the waiting reads allow. A read is allowed
// twice its limit, for the start of a stream's next message.
bool GrpcConnection::holds_too_much() const {
  size_t expected = 0;
  for (const auto& [reader, read] : readers_) expected += 2 * read.max_bytes;
  return std::cmp_greater(unfinished_, expected) ||
         held_bytes() > std::max<size_t>(budget_.limit(), proto::kMaxMessageBytes / 4 * 5);
}

absl::Status GrpcConnection::RenewClaim() {
  // It takes two sweeps in a row, since a whole message needs a moment to reach its call.
  if (const bool too_much = holds_too_much(); std::exchange(held_too_much_, too_much) && too_much) {
    if (calls_ > 1 || readers_.empty()) return NoRoomInFlight();
    return ResourceExhausted("the message is over the limit of {} bytes",
                             readers_.begin()->second.max_bytes);
  }
  if (claim_.evicted()) return NoRoomInFlight();
  claim_.AwaitClient(progress_);
  const absl::Status claimed = claim_.Resize(held_bytes());
  // Ending a call or two would free nothing to speak of.
  return held_bytes() <= 2 * kWaitingCallBytes ? absl::OkStatus() : claimed;
}

bool GrpcConnection::Sweep() {
  std::unique_lock lock(mutex_);
  CountTraffic();
  if (calls_ == 0) {
    claim_.Release();
    swept_ = false;
    return false;
  }
  const absl::Status status = RenewClaim();
  if (status.ok()) return true;

  claim_.Release();
  held_too_much_ = false;
  std::map<Reader*, Read> ended = std::exchange(readers_, {});
  if (ended.size() > 1) {
    // The first goes on, or messages that do not fit together might never get through.
    unfinished_ /= std::ssize(ended);
    readers_.insert(ended.extract(
        std::ranges::min_element(ended, {}, [](const auto& read) { return read.second.start; })));
  } else {
    unfinished_ = 0;
  }
  // Calls that await no message are health watches, or do not take their replies. Only closing the
  // connection frees them.
  constexpr size_t kManyCalls = 64;
  if (busy_calls_ == 0 && calls_ - ended.size() > kManyCalls) Close();
  lock.unlock();
  for (const auto& [reader, read] : ended) reader->End(status);
  return true;
}

}  // namespace factord::service
