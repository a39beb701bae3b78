// Advancing a node's local copy of a model.

#include "kvstore/cluster/follower.h"

#include <thread>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

void Follower::MarkCurrent(Clock::time_point time) {
  for (auto old = current_at_.load();
       old < time && !current_at_.compare_exchange_weak(old, time);) {
  }
}

void Follower::Install(const Entry& entry) {
  std::erase_if(watches_, [&](const std::weak_ptr<Changes>& watch) {
    const std::shared_ptr<Changes> changes = watch.lock();
    if (changes != nullptr) changes->Add(entry);
    return changes == nullptr;
  });
  lock_.Exclusively([&] { local_copy_.Install(entry); });
  stamp_ = state().stamp();
  version_ = state().version();
}

void Follower::Reset(const State& state, const LocalCopy* staged) {
  for (const std::weak_ptr<Changes>& watch : std::exchange(watches_, {})) {
    if (const std::shared_ptr<Changes> changes = watch.lock()) {
      changes
          ->End(Aborted(
              "model {} was replaced or deleted while it was read, or this node fell behind",
              Quoted(name_)))
          .IgnoreError();
    }
  }
  LocalCopy::ResidentParts old;
  lock_.Exclusively([&] { old = local_copy_.Reset(state, staged); });
  stamp_ = state.stamp();
  version_ = state.version();
  damaged_ = false;
  const bool exists = state.version() > 0;
  if (exists_.exchange(exists) != exists) on_change_(exists);
}

// Installs the stream's writes up to version `last`, and stops early at a gap.
absl::Status Follower::Follow(uint64_t last) {
  while (state().version() < last) {
    ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                     head_.ReadEntries(state().version() + 1, last));
    if (entries.empty()) break;
    for (const Entry& entry : entries) {
      if (entry.previous() != state().stamp()) return absl::OkStatus();
      ++followed_;
      Install(entry);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Follower::Sync(bool finish) {
  const Clock::time_point asked = Clock::now();
  ASSIGN_OR_RETURN(const Head::Latest latest, head_.Read(finish));
  const Head::Summary& head = latest.summary;
  if (finish && head.pending) {
    ASSIGN_OR_RETURN(const uint64_t newest, node_.shards.Apply(latest.pending.value_or(Entry())));
    RETURN_IF_ERROR(head_.Settle(latest.state, newest));
  }
  const bool pending = head.pending && !finish;
  const auto is_current = [&] {
    return state().stamp() == head.stamp || (pending && state().stamp() == head.previous);
  };
  if (!is_current() && head.version > 0 && head.generation == state().generation()) {
    RETURN_IF_ERROR(Follow(pending ? head.version - 1 : head.version));
  }
  if (!is_current()) {
    // A pending write cannot be finished while writes are refused, and reads must go on.
    const bool stays_pending = pending && latest.before && !node_.valkey.CheckWritable().ok();
    if (pending && !stays_pending) return Sync(/*finish=*/true);
    const bool same_model = head.stamp == 0 || head.generation == state().generation();
    if (same_model && head.version < state().version()) {
      node_.options.warn(
          fmt::format("model {} was at version {}, and Valkey now has {}; unless it was deleted, "
                      "Valkey has lost data",
                      Quoted(name_), state().version(),
                      head.version == 0 ? "none" : std::to_string(head.version)));
    }
    ++followed_;
    Reset(stays_pending ? *latest.before : latest.state);
  }
  damaged_ = head.damaged;
  MarkCurrent(asked);
  return pending;
}

absl::Status Follower::Reach(uint64_t version) {
  // A live writer gets about a quarter of a second to finish its own write.
  constexpr int kWaits = 30;
  for (int waits = 0;; ++waits) {
    ASSIGN_OR_RETURN(const bool pending, Sync(/*finish=*/waits == kWaits));
    if (!pending || state().version() >= version) return absl::OkStatus();
    std::this_thread::sleep_for(std::chrono::microseconds(500 * (waits + 1)));
  }
}

absl::Status Follower::Reconcile(const Reader::Miss& miss) {
  const auto is_behind = [&] {
    return state().generation() == miss.generation && state().version() < miss.version;
  };
  if (miss.version > 0 && !is_behind()) return absl::OkStatus();
  RETURN_IF_ERROR(Reach(miss.version));
  if (!is_behind()) return absl::OkStatus();
  RETURN_IF_ERROR(head_.Settle(state(), miss.version));
  return Sync(/*finish=*/false).status();
}

absl::Status Follower::Refresh() {
  const Clock::time_point asked = Clock::now();
  ASSIGN_OR_RETURN(const Head::Summary head, head_.ReadSummary());
  if (head.stamp == stamp_ && head.damaged == damaged_) {
    MarkCurrent(asked);
    return absl::OkStatus();
  }
  const Turn turn = TakeTurn();
  return Sync(/*finish=*/false).status();
}

absl::Status Follower::Observe(const Head::Summary& summary, Clock::time_point asked) {
  constexpr std::chrono::seconds kWriterTime{2};
  if (std::exchange(pending_stamp_, summary.stamp) != summary.stamp) pending_since_ = asked;
  abandoned_ = summary.pending && asked - pending_since_ > kWriterTime;
  const uint64_t stamp = stamp_;
  if (summary.stamp == stamp || (summary.pending && summary.previous == stamp)) {
    MarkCurrent(asked);
    if (summary.damaged == damaged_) return absl::OkStatus();
  }
  // Whoever has the turn is advancing the copy already, or will soon let go.
  const Turn turn(turn_, std::try_to_lock);
  return turn ? Sync(/*finish=*/false).status() : absl::OkStatus();
}

}  // namespace factord::kvstore::cluster
