#include "kvstore/valkey/confirmation.h"

#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include "kvstore/valkey/server_info.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

Command PersistenceInfo() { return {"INFO", "persistence"}; }

absl::Status ShortfallOf(const Connection& connection, const Reply& error) {
  return Unavailable("{}", MessageOf(StatusOfError(connection.address(), error.text())));
}

}  // namespace

// WAIT comes last. It blocks, and Valkey 9.1 may never run a command that it had read only a part
// of by then.
void Confirmation::Request(Connection& connection) const {
  if (in_file_) connection.Queue(PersistenceInfo());
  if (replicas_ > 0) {
    const auto wait = Connection::kTimeout / 2 + Connection::TimeFor(connection.queued_bytes());
    connection.Queue({"WAIT", std::to_string(replicas_), std::to_string(wait.count())});
  }
}

absl::Status Confirmation::Await(Connection& connection) {
  Answer persistence;
  if (in_file_) {
    ASSIGN_OR_RETURN(persistence, connection.Receive());
  }
  if (replicas_ > 0) RETURN_IF_ERROR(AwaitReplicas(connection));
  return in_file_ ? AwaitFile(connection, persistence) : absl::OkStatus();
}

absl::Status Confirmation::AwaitReplicas(Connection& connection) {
  ASSIGN_OR_RETURN(const Answer confirmed, connection.Receive());
  if (confirmed.is_error()) {
    shortfall_ = ShortfallOf(connection, confirmed);
  } else if (confirmed.number() < static_cast<uint64_t>(replicas_)) {
    shortfall_ = Unavailable("{} of {} replicas confirmed the write to Valkey at {}",
                             confirmed.number(), replicas_, Printable(connection.address()));
  }
  return absl::OkStatus();
}

// A server appends to its file before it answers, unless it holds the writes back. WAITAOF would
// wait for the next sync as well, which with `appendfsync everysec` is up to a second away.
absl::Status Confirmation::AwaitFile(Connection& connection, const Reply& first) {
  constexpr int kMaxPolls = 80;  // With pauses of 3.2 s in all.
  if (first.is_error()) shortfall_.Update(ShortfallOf(connection, first));
  if (!shortfall_.ok()) return absl::OkStatus();

  ServerInfo info = ServerInfo::Parse(first.text());
  const auto is_held_back = [&info, forced_before = info.forced_appends] {
    return info.holds_back_writes && info.forced_appends == forced_before;
  };
  for (int polls = 1; is_held_back() && polls <= kMaxPolls; ++polls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(polls));
    ASSIGN_OR_RETURN(const Answer next, connection.Ask(PersistenceInfo()));
    info = ServerInfo::Parse(next.text());
  }
  if (!info.append_only || is_held_back()) {
    shortfall_ = Unavailable("Valkey at {} has not put the write in an append-only file",
                             Printable(connection.address()));
  }
  return absl::OkStatus();
}

}  // namespace factord::kvstore
