// The background work on a model in Valkey: applying its writes, and clearing away what it leaves.

#include "kvstore/cluster/store.h"

#include <thread>
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

absl::Status ClusterStore::ApplyOverlay(size_t min_bytes) {
  if (follower_.overlay_bytes() < min_bytes) return absl::OkStatus();
  const std::lock_guard applying(apply_mutex_);
  if (follower_.overlay_bytes() < min_bytes) return absl::OkStatus();
  Follower::Turn turn = follower_.TakeTurn();
  return follower_.ApplyOverlay(&turn);
}

// The longer writes wait, the more of their cells merge. Any node may apply them, but the others
// leave that to the writer for a while.
bool ClusterStore::IsApplyDue() const {
  constexpr std::chrono::seconds kWritersDelay{2};
  constexpr std::chrono::seconds kOthersDelay{8};
  if (!writer_lease_.held()) return follower_.unapplied_time() > kOthersDelay;
  return follower_.unapplied_time() > kWritersDelay ||
         follower_.overlay_bytes() > node_.overlay_limit() / 2;
}

bool ClusterStore::IsScrubDue() const {
  return follower_.erased() != 0 && Clock::now() >= scrub_.next_step && !IsWrittenElsewhere();
}

// A stream keeps the bytes of a dropped entry for as long as a neighbor stays, so all must go.
absl::Status ClusterStore::EmptyStream() {
  constexpr std::chrono::milliseconds kFollowTime{60};  // A node that needs longer loses its cache.
  RETURN_IF_ERROR(ApplyOverlay());                      // Leaves little for writes to wait for.
  Follower::Turn turn = follower_.TakeTurn();
  RETURN_IF_ERROR(AcquireLease().status());
  const Clock::time_point followed = Clock::now() + kFollowTime;
  RETURN_IF_ERROR(follower_.ApplyOverlay());
  std::this_thread::sleep_until(followed);
  RETURN_IF_ERROR(head_.Trim().status());
  ASSIGN_OR_RETURN(const Head::Summary head, head_.ReadSummary());
  if (head.applied < head.version) return Unavailable("another node has written meanwhile");
  turn.unlock();
  RETURN_IF_ERROR(Sweep());
  RETURN_IF_ERROR(node_.valkey.ConfirmEarlierWrites());
  scrub_.erased = head.erased;
  return absl::OkStatus();
}

absl::Status ClusterStore::ScrubFiles() {
  constexpr std::chrono::seconds kRetryTime{2};
  constexpr std::chrono::minutes kScrubInterval{1};
  scrub_.next_step = Clock::now() + kRetryTime;
  // A server that stays out of reach must not keep later erasures from the others.
  if (scrub_.erased != follower_.erased() && Clock::now() >= scrub_.next_round) {
    RETURN_IF_ERROR(EmptyStream());
    scrub_.asked_servers.clear();
    scrub_.next_round = Clock::now() + kScrubInterval;
  }
  if (scrub_.erased == 0) return absl::OkStatus();
  absl::Status asked = node_.valkey.RewriteFiles(scrub_.asked_servers);
  if (absl::IsUnavailable(asked)) return asked;
  if (!asked.ok()) {
    node_.options.warn(fmt::format(
        "what model {} has forgotten stays in Valkey's files until it rewrites them: {}",
        Quoted(name_), MessageOf(asked)));
  }
  RETURN_IF_ERROR(head_.MarkScrubbed(scrub_.erased));
  scrub_.erased = 0;
  return absl::OkStatus();
}

absl::Status ClusterStore::Sweep() {
  has_garbage_ = true;
  const std::optional<Lease> lease = writer_lease_.held();
  if (!lease) return Unavailable("this node does not write model {}", Quoted(name_));
  ASSIGN_OR_RETURN(const std::vector<uint64_t> places, head_.ListGarbage(*lease));
  for (const uint64_t place : places) {
    RETURN_IF_ERROR(node_.shards.Remove(place));
    RETURN_IF_ERROR(head_.DropGarbage(place));
  }
  // After a new lease there may be more.
  has_garbage_ = writer_lease_.held().value_or(Lease()).text != lease->text;
  return absl::OkStatus();
}

absl::Status ClusterStore::Retire(const std::string& registration) {
  const Follower::Turn turn = follower_.TakeTurn();
  ASSIGN_OR_RETURN(const Lease lease, AcquireLease());
  if (follower_.exists()) return absl::OkStatus();
  RETURN_IF_ERROR(Sweep());
  ASSIGN_OR_RETURN(const bool removed, head_.ExpireIfUnused(lease));
  writer_lease_.GiveUp();
  return removed ? registry_.Remove(name_, registration) : absl::OkStatus();
}

void ClusterStore::QueueUpkeep(const Listing& listing) {
  if (upkeep_queued_) return;
  std::vector<std::function<absl::Status()>> chores;
  const auto in_turn = [this](auto chore) {
    return [this, chore] {
      const Follower::Turn turn = follower_.TakeTurn();
      return chore();
    };
  };
  // A long operation may be filling places that are listed as garbage.
  const auto unless_busy = [this](auto chore) {
    return [this, chore] {
      const std::unique_lock upkeep(upkeep_mutex_, std::try_to_lock);
      return upkeep ? chore() : absl::OkStatus();
    };
  };

  if (follower_.is_abandoned())
    chores.emplace_back(in_turn([this] { return follower_.Sync(Confirm::kDurable).status(); }));
  if (follower_.needs_audit()) chores.emplace_back(in_turn([this] { return follower_.Audit(); }));
  if (IsApplyDue()) chores.emplace_back([this] { return ApplyOverlay(); });
  if (IsScrubDue()) chores.emplace_back(unless_busy([this] { return ScrubFiles(); }));
  if (!listing.stamp && follower_.exists()) {
    chores.emplace_back(
        [this] { return registry_.Enter(name_); });  // A failover has lost the name.
  } else if (listing.stamp && listing.is_unused && follower_.erased() == 0) {
    chores.emplace_back(unless_busy([this, listing] { return Retire(*listing.stamp); }));
  } else if (has_garbage_ && writer_lease_.held()) {
    chores.emplace_back(unless_busy([this] { return Sweep(); }));
  }
  if (chores.empty()) return;

  upkeep_queued_ = true;
  node_.options.run_upkeep([self = shared_from_this(), chores = std::move(chores)] {
    for (const auto& chore : chores) chore().IgnoreError();  // Each is due again until it works.
    self->upkeep_queued_ = false;
  });
}

}  // namespace factord::kvstore::cluster
