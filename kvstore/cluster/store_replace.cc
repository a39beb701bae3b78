// Changing all of a model in Valkey at once: creating, replacing and destroying.

#include <absl/cleanup/cleanup.h>

#include "kvstore/cluster/store.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

absl::Status ClusterStore::Switch(const Lease& lease, State next,
                                  const storage::v1::Digests& digests, const RequestKey& key,
                                  const LocalCopy* staged) {
  next.set_format(kClusterFormat);
  next.set_stamp(NewStamp());
  next.set_serial(SerialAfter(follower_.state()));
  next.set_generation(next.stamp());
  next.set_first_version(next.version());
  absl::Status status = head_.Replace(lease, follower_.state(), next, digests, key);
  if (absl::IsAborted(status)) return status;
  if (status.ok()) status = head_.MarkConfirmed(next);
  if (!status.ok()) {
    if (!key.job.empty()) job_in_doubt_ = key.job;
    return InDoubt(status);
  }
  storage::v1::Requests requests;
  *requests.add_requests() = Applied(key, next.version());
  Remember(requests);
  follower_.Replace(next, digests, staged);
  appended_ = {{Clock::now()}};
  appended_bytes_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> ClusterStore::Publish(const RequestKey& key,
                                               std::optional<uint64_t> first_version,
                                               const Step& fill, const Step& finish,
                                               const std::vector<std::string>& kept_tables) {
  constexpr uint64_t kHighestVersion = uint64_t{1} << 52;  // Lua counts in doubles.
  if (first_version > kHighestVersion)
    return InvalidArgument("version {} is too high for a cluster", *first_version);
  const std::lock_guard upkeep(upkeep_mutex_);
  Follower::Turn turn = follower_.TakeTurn();
  ASSIGN_OR_RETURN(const Lease lease, AcquireLease());
  ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, FindRequest(key));
  if (earlier) return *earlier;
  if (first_version && follower_.exists())
    return AlreadyExists("model {} exists already", Quoted(name_));
  if (!first_version && !follower_.exists()) return follower_.CheckReadable();
  turn.unlock();

  // Whatever happens, either the new places or the old ones are garbage.
  const absl::Cleanup leave_garbage = [this] { has_garbage_ = true; };
  if (first_version) RETURN_IF_ERROR(registry_.Enter(name_));
  Staging staging(node_, head_, lease);
  RETURN_IF_ERROR(fill(staging));
  RETURN_IF_ERROR(staging.Flush());

  const Follower::Turn last_turn = follower_.TakeTurn();
  ASSIGN_OR_RETURN(const Lease still, AcquireLease());
  if (still.text != lease.text) {
    return Unavailable("this node lost its lease to write model {} meanwhile; try again",
                       Quoted(name_));
  }
  if (finish) RETURN_IF_ERROR(finish(staging));
  RETURN_IF_ERROR(staging.Flush());
  State next = staging.local_copy().state();
  storage::v1::Digests digests = staging.local_copy().overlay().digests().Latest();
  if (!kept_tables.empty()) {  // They lose their stream.
    RETURN_IF_ERROR(follower_.ApplyOverlay());
    RETURN_IF_ERROR(follower_.CheckReadable());
  }
  for (const std::string& name : kept_tables) {
    const Part& part = (*next.mutable_parts())[name] = PartOf(follower_.state(), name);
    digests.MergeFrom(follower_.local_copy().overlay().digests().Latest(part.place()));
  }
  next.set_version(first_version.value_or(follower_.state().version() + 1));
  staging.Keep();
  RETURN_IF_ERROR(Switch(lease, std::move(next), digests, key, &staging.local_copy()));
  return follower_.state().version();
}

absl::Status ClusterStore::Create(const RequestKey& key, const Contents& contents,
                                  uint64_t version) {
  return Publish(key, version, [&](Staging& staging) { return staging.Add(contents); }).status();
}

absl::StatusOr<uint64_t> ClusterStore::CopyIn(const RequestKey& key, const Handover::Fill& fill,
                                              std::optional<uint64_t> version) {
  return Publish(key, version, [&](Staging& staging) {
    return fill(staging.View(), std::bind_front(&Staging::Apply, &staging));
  });
}

absl::StatusOr<uint64_t> ClusterStore::Replace(const RequestKey& key, Contents contents,
                                               const Handover& handover) {
  const auto catch_up = [&](Staging& staging) {
    if (!handover.catch_up) return absl::OkStatus();
    if (follower_.followed() != followed_when_inspected_) {
      return Aborted("another node wrote model {} meanwhile; try again", Quoted(name_));
    }
    return handover.catch_up(ReadView(contents), [&](const WriteBatch& batch) {
      RETURN_IF_ERROR(contents.Apply(batch));
      return staging.Apply(batch);
    });
  };
  return Publish(
      key, std::nullopt, [&](Staging& staging) { return staging.Add(contents); }, catch_up,
      handover.tables);
}

// The present contents are in Valkey, so there is nothing to free before `load`.
absl::StatusOr<uint64_t> ClusterStore::ReplaceInPlace(
    const RequestKey& key, const std::function<absl::StatusOr<Contents>()>& load) {
  ASSIGN_OR_RETURN(Contents contents, load());
  return Replace(key, std::move(contents), {});
}

bool ClusterStore::IsInDoubt(const std::string& job) {
  const Follower::Turn turn = follower_.TakeTurn();
  return job == job_in_doubt_;
}

absl::StatusOr<uint64_t> ClusterStore::EndJob(const std::string& job) {
  ASSIGN_OR_RETURN(const uint64_t version, head_.EndJob(job));
  if (version == 0) return 0;
  // Its write may still be pending, and so hidden from readers.
  const Follower::Turn turn = follower_.TakeTurn();
  RETURN_IF_ERROR(follower_.Sync(Confirm::kDurable).status());
  return version;
}

absl::StatusOr<Tombstone> ClusterStore::Destroy(const RequestKey& key) {
  const std::lock_guard upkeep(upkeep_mutex_);
  const Follower::Turn turn = follower_.TakeTurn();
  ASSIGN_OR_RETURN(const Lease lease, AcquireLease());
  Tombstone tombstone{.request = Applied(key, follower_.state().version())};
  RETURN_IF_ERROR(Switch(lease, {}, {}, key, nullptr));
  {
    const std::lock_guard lock(requests_mutex_);
    requests_ = RecentRequests();
    charge_.Set(0);
  }
  has_garbage_ = true;
  return tombstone;
}

}  // namespace factord::kvstore::cluster
