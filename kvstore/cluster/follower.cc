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

void Follower::Describe() {
  stamp_ = state().stamp();
  version_ = state().version();
  applied_ = local_copy_.overlay().applied();
  overlay_bytes_ = local_copy_.overlay().bytes();
}

void Follower::Install(const SharedEntry& entry) {
  std::erase_if(watches_, [&](const std::weak_ptr<Changes>& watch) {
    const std::shared_ptr<Changes> changes = watch.lock();
    if (changes != nullptr) changes->Add(*entry);
    return changes == nullptr;
  });
  lock_.Exclusively([&] { local_copy_.Install(entry); });
  Describe();
}

void Follower::Reset(const State& state, Overlay overlay, const LocalCopy* staged) {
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
  lock_.Exclusively([&] { old = local_copy_.Reset(state, overlay, staged); });
  Describe();
  const bool exists = state.version() > 0;
  if (exists_.exchange(exists) != exists) on_change_(exists);
}

void Follower::Replace(const State& state, const storage::v1::Digests& digests,
                       const LocalCopy* staged) {
  Reset(state, Overlay(node_.overlays, state.version(), digests), staged);
  damaged_ = false;
  audited_ = node_.valkey.IdOfPrimaries();
}

void Follower::DropApplied(uint64_t generation, uint64_t version) {
  version = std::min(version, state().version());
  if (generation != state().generation() || version <= applied_) return;
  std::vector<SharedEntry> dropped;
  lock_.Exclusively([&] { dropped = local_copy_.overlay().DropThrough(version); });
  Describe();
}

// Removes the places that a replaced state had, since a late update may have come after their
// sweep.
absl::Status Follower::RemovePlacesOf(const State& replaced) const {
  for (const auto& [name, part] : replaced.parts()) {
    if (PartOf(state(), name).place() != part.place())
      RETURN_IF_ERROR(node_.shards.Remove(part.place()));
  }
  return absl::OkStatus();
}

absl::Status Follower::ApplyOverlay(Turn* turn) {
  for (int tries = 1; CheckReadable().ok(); ++tries) {
    const State last = state();
    const Overlay::Merged merged = local_copy_.overlay().Merge();
    const storage::v1::Digests digests = local_copy_.overlay().digests().Latest();
    if (turn != nullptr) turn->unlock();
    ASSIGN_OR_RETURN(const bool taken, node_.shards.Apply(merged.updates, last.version()));
    ASSIGN_OR_RETURN(const bool is_current, taken ? head_.MarkApplied(last, digests) : false);
    if (turn != nullptr) turn->lock();
    if (is_current) {
      DropApplied(last.generation(), last.version());
      break;
    }
    RETURN_IF_ERROR(Sync().status());
    if (state().generation() != last.generation()) return RemovePlacesOf(last);
    if (tries == 2) return Unavailable("Valkey had other rows than this node expected; try again");
    RETURN_IF_ERROR(Audit());
  }
  return absl::OkStatus();
}

// Installs the stream's writes up to version `last`, and stops early at a gap. Returns false if the
// stream has taken another course than the local copy.
absl::StatusOr<bool> Follower::Follow(uint64_t last) {
  while (state().version() < last) {
    ASSIGN_OR_RETURN(std::vector<Entry> entries, head_.ReadEntries(state().version() + 1, last));
    if (entries.empty()) break;
    for (Entry& entry : entries) {
      if (entry.previous() != state().stamp()) {
        return entry.state().generation() != state().generation() ||
               entry.state().version() != state().version() + 1;
      }
      ++followed_;
      Install(std::make_shared<Entry>(std::move(entry)));
    }
  }
  return true;
}

// Says whether the local copy, which is not at the state `head`, is at a later one.
bool Follower::IsPast(const State& head) const {
  if (head.stamp() == 0) return exists_ && lag() < Head::kTombstoneTime;
  if (head.generation() != state().generation()) return SerialOf(head) <= state().serial();
  return head.version() < state().version() || SerialOf(head) <= SerialOf(state());
}

// Resets the local copy to a state of the head, with the writes that the shards lack.
absl::StatusOr<Follower::Outcome> Follower::JumpTo(const State& target) {
  ASSIGN_OR_RETURN(const Head::Base base, head_.ReadBase());
  const Head::Summary& head = base.summary;
  if (head.generation != target.generation() || head.applied > target.version())
    return Outcome::kChanged;
  uint64_t version = std::max(head.applied, target.first_version());
  Overlay overlay(node_.overlays, version, base.digests);
  for (uint64_t stamp = target.stamp(); version < target.version() || stamp != target.stamp();) {
    ASSIGN_OR_RETURN(std::vector<Entry> entries, head_.ReadEntries(version + 1, target.version()));
    if (entries.empty() || entries.back().state().version() != version + entries.size()) {
      ASSIGN_OR_RETURN(const Head::Summary now, head_.ReadSummary());
      const bool changed = now.generation != head.generation || now.applied != head.applied;
      return changed ? Outcome::kChanged : Outcome::kLost;
    }
    version += entries.size();
    stamp = entries.back().state().stamp();
    for (Entry& entry : entries) overlay.Add(std::make_shared<Entry>(std::move(entry)));
  }
  if (exists_ && target.stamp() == 0) {
    node_.options.warn(
        fmt::format("model {} has vanished while this node was out of touch; unless it was "
                    "deleted, Valkey has lost it",
                    Quoted(name_)));
  }
  ++followed_;
  if (head.damaged) damaged_ = true;
  Reset(target, std::move(overlay));
  return Outcome::kCurrent;
}

// Brings the local copy to the head, or to just before its write if that is pending and not known
// to be `confirmed`.
absl::StatusOr<Follower::Outcome> Follower::Approach(const Head::Latest& latest, bool confirmed) {
  const Head::Summary& head = latest.summary;
  const bool pending = head.pending && !confirmed;
  const auto is_current = [&] {
    return state().stamp() == head.stamp || (pending && state().stamp() == head.previous);
  };
  if (is_current()) return Outcome::kCurrent;
  if (IsPast(latest.state)) {
    if (!confirmed || (exists_ && !damaged_)) return Outcome::kLost;
  } else if (head.generation == state().generation() && !head.damaged) {
    ASSIGN_OR_RETURN(const bool on_course, Follow(head.version - pending));
    if (!on_course) return Outcome::kLost;
    if (is_current()) return Outcome::kCurrent;
  }
  if (!pending) return JumpTo(latest.state);
  if (latest.before && latest.before->generation() == head.generation)
    return JumpTo(*latest.before);
  return Outcome::kUnconfirmed;
}

absl::StatusOr<bool> Follower::Sync(Confirm confirm) {
  constexpr int kMaxTries = 16;
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Clock::time_point asked = Clock::now();
    const bool confirmed = confirm == Confirm::kDurable;
    ASSIGN_OR_RETURN(const Head::Latest latest, head_.Read(confirm));
    ASSIGN_OR_RETURN(const Outcome outcome, Approach(latest, confirmed));
    const Head::Summary& head = latest.summary;
    if (outcome != Outcome::kCurrent) {
      // A deposed primary also seems to have lost writes, but its replicas confirm nothing.
      if (outcome == Outcome::kLost && confirmed)
        RETURN_IF_ERROR(MarkDamaged(latest.state, 0, "its stream has gone back"));
      if (outcome != Outcome::kChanged) confirm = Confirm::kDurable;
      continue;
    }

    if (head.pending && confirmed) RETURN_IF_ERROR(EndPending());
    DropApplied(head.generation, head.applied);
    if (state().generation() == head.generation) damaged_ = head.damaged;
    MarkCurrent(asked);
    return head.pending && !confirmed;
  }
  return Unavailable("model {} changes faster than this node can follow; try again", Quoted(name_));
}

// Records that the local copy's last write is confirmed.
absl::Status Follower::EndPending() const {
  // In format 1, a write that is not pending counts as applied.
  if (state().format() == 1)
    RETURN_IF_ERROR(
        node_.shards.Apply(local_copy_.overlay().Merge().updates, state().version()).status());
  return head_.MarkConfirmed(state());
}

// Catches up, to `version` if the model has reached that.
absl::Status Follower::Reach(uint64_t version) {
  // A live writer gets about a quarter of a second to confirm its own write.
  constexpr int kWaits = 30;
  for (int waits = 1; waits <= kWaits; ++waits) {
    ASSIGN_OR_RETURN(const bool pending, Sync());
    if (state().version() >= version || !exists_) return absl::OkStatus();
    if (!pending) break;
    std::this_thread::sleep_for(std::chrono::microseconds(500 * waits));
  }
  return Sync(Confirm::kDurable).status();  // A deposed primary lacks the version too.
}

absl::Status Follower::Refresh() {
  const Clock::time_point asked = Clock::now();
  ASSIGN_OR_RETURN(const Head::Summary head, head_.ReadSummary());
  if (head.stamp == stamp_ && head.damaged == damaged_) {
    MarkCurrent(asked);
    return absl::OkStatus();
  }
  const Turn turn = TakeTurn();
  return Sync().status();
}

absl::Status Follower::Observe(const Head::Summary& summary, Clock::time_point asked) {
  constexpr std::chrono::seconds kWriterTime{2};
  const Head::Summary last = std::exchange(observed_, summary);
  if (summary.stamp != last.stamp) pending_since_ = asked;
  if (summary.applied != last.applied || summary.applied + summary.pending >= summary.version)
    unapplied_since_ = asked;
  abandoned_ = summary.pending && asked - pending_since_ > kWriterTime;
  unapplied_time_ = asked - unapplied_since_;
  erased_ = summary.erased;

  const uint64_t stamp = stamp_;
  if (summary.stamp == stamp || (summary.pending && summary.previous == stamp)) {
    MarkCurrent(asked);
    if (summary.damaged == damaged_ && summary.applied <= applied_) return absl::OkStatus();
  }
  // Whoever has the turn is advancing the copy already, or will soon let go.
  const Turn turn(turn_, std::try_to_lock);
  return turn ? Sync().status() : absl::OkStatus();
}

}  // namespace factord::kvstore::cluster
