// Clearing away what a model in Valkey leaves: abandoned writes, old places, and its name.

#include "kvstore/cluster/store.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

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
  ASSIGN_OR_RETURN(const bool removed, head_.RemoveIfUnused(lease));
  writer_lease_.GiveUp();
  return removed ? registry_.Remove(name_, registration) : absl::OkStatus();
}

void ClusterStore::QueueUpkeep(const std::optional<std::string>& registration) {
  const bool sweeps = registration || (has_garbage_ && writer_lease_.held());
  if (!(sweeps || follower_.is_abandoned()) || upkeep_queued_.exchange(true)) return;
  // Each is queued again until it works.
  node_.options.run_upkeep([self = shared_from_this(), registration, sweeps] {
    if (self->follower_.is_abandoned()) {
      const Follower::Turn turn = self->follower_.TakeTurn();
      self->follower_.Sync(/*finish=*/true).IgnoreError();
    }
    if (const std::unique_lock upkeep(self->upkeep_mutex_, std::try_to_lock); upkeep && sweeps) {
      (registration ? self->Retire(*registration) : self->Sweep()).IgnoreError();
    }
    self->upkeep_queued_ = false;
  });
}

}  // namespace factord::kvstore::cluster
