#ifndef FACTORD_KVSTORE_CLUSTER_STORE_H_
#define FACTORD_KVSTORE_CLUSTER_STORE_H_

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "kvstore/cluster/follower.h"
#include "kvstore/cluster/registry.h"
#include "kvstore/cluster/staging.h"
#include "kvstore/cluster/writer_lease.h"

namespace factord::kvstore::cluster {

// A model in Valkey, as one node sees it. It stands for a name, which may have no model yet or any
// longer. Any node reads. A write takes the lease, and is UNAVAILABLE if another node has that.
//
// store.cc has its reads and writes, and store_scans.cc, store_replace.cc and store_upkeep.cc the
// rest.
class ClusterStore final : public Store, public std::enable_shared_from_this<ClusterStore> {
 public:
  // A callback that gets the store when its model appears, and null when the model disappears.
  using Listener = std::function<void(const std::string& name, std::shared_ptr<Store>)>;

  ClusterStore(NodeContext& node, Registry& registry, const std::string& name,
               const Listener& listener);

  const Head& head() const { return head_; }
  Follower& follower() { return follower_; }
  WriterLease& writer_lease() { return writer_lease_; }

  // Takes the lease if it is free, and returns the address of whoever has it then.
  absl::StatusOr<std::string> Claim();

  absl::StatusOr<ReadView> Read() const override { return follower_.Read(); }
  absl::Status ReadRows(const ReadOptions& options, Reading read) override;
  void Write(RequestKey key, Prepare prepare, const Done& done) override;
  absl::StatusOr<std::optional<uint64_t>> FindRequest(const RequestKey& key) const override;
  bool IsWrittenElsewhere() const override;
  absl::Status Close() override;
  absl::Status Inspect(const Needs& needs,
                       const std::function<absl::Status(const Contents&)>& look) override;
  absl::StatusOr<std::shared_ptr<RowStream>> Stream(const ChooseTables& choose) override;
  absl::StatusOr<Draft> Copy(const Path& directory, const RequestKey& key,
                             const ModelNames& names) override;
  absl::StatusOr<uint64_t> Replace(const RequestKey& key, Contents contents,
                                   const Handover& handover) override;
  absl::StatusOr<uint64_t> ReplaceInPlace(
      const RequestKey& key, const std::function<absl::StatusOr<Contents>()>& load) override;
  absl::StatusOr<Tombstone> Destroy(const RequestKey& key) override;

  absl::Status Create(const RequestKey& key, const Contents& contents, uint64_t version);

  // Builds contents with `fill`, straight into Valkey, so they need not fit in this node. With a
  // `version` it creates the model at that version; without, it replaces the model.
  absl::StatusOr<uint64_t> CopyIn(const RequestKey& key, const Handover::Fill& fill,
                                  std::optional<uint64_t> version);

  // Makes sure that a job can no longer publish the model. Returns the version that it has
  // published, or 0.
  absl::StatusOr<uint64_t> EndJob(const std::string& job);
  // Says whether this node has tried to publish the job's model, and has not heard what came of it.
  bool IsInDoubt(const std::string& job);

  // What the registry says of the model's name.
  struct Listing {
    std::optional<std::string> stamp;  // If it is listed.
    bool is_unused = false;            // It has no model, and none is on its way.
  };

  // Queues the background work that is due. One thread calls it, a few times a second.
  void QueueUpkeep(const Listing& listing);

 private:
  // A write that this node has appended to the stream.
  struct Appended {
    Clock::time_point time;
    uint64_t version = 0;
    size_t bytes = 0;
  };

  // The rewriting of Valkey's files after an erasure.
  struct Scrub {
    uint64_t erased = 0;  // Its version, once it has left the stream.
    std::set<uint64_t> asked_servers;
    Clock::time_point next_step;
    Clock::time_point next_round;  // For a later erasure.
  };

  using Step = std::function<absl::Status(Staging&)>;

  // The caller of these must hold the turn.
  absl::StatusOr<std::optional<Lease>> TryAcquireLease();
  absl::StatusOr<Lease> AcquireLease();
  absl::StatusOr<uint64_t> Commit(const RequestKey& key, const Prepare& prepare);
  absl::Status Log(const Lease& lease, Entry entry, const storage::v1::Requests& requests,
                   Head::AppendOptions options);
  uint64_t OldestToKeep();
  absl::Status Switch(const Lease& lease, State next, const storage::v1::Digests& digests,
                      const RequestKey& key, const LocalCopy* staged);
  absl::Status InDoubt(const absl::Status& failure);
  void Remember(const storage::v1::Requests& requests);

  // Replaces or creates the model. It stages with `fill` while writes go on, and then with `finish`
  // while they wait.
  absl::StatusOr<uint64_t> Publish(const RequestKey& key, std::optional<uint64_t> first_version,
                                   const Step& fill, const Step& finish = {},
                                   const std::vector<std::string>& kept_tables = {});

  // Gives the shards the overlay, if that has at least `min_bytes`, while writes go on.
  absl::Status ApplyOverlay(size_t min_bytes = 0);
  bool IsApplyDue() const;
  bool IsScrubDue() const;
  absl::Status EmptyStream();
  absl::Status ScrubFiles();

  // The caller of these must hold upkeep_mutex_.
  absl::Status Sweep();
  absl::Status Retire(const std::string& registration);

  NodeContext& node_;
  Registry& registry_;
  const std::string name_;
  const Head head_;
  Follower follower_;
  WriterLease writer_lease_{node_.settings, head_};
  const std::shared_ptr<WriteQueue> queue_;

  std::mutex upkeep_mutex_;  // One long operation at a time. Taken before the turn.
  std::atomic<bool> has_garbage_ = false;
  std::mutex apply_mutex_;  // One ApplyOverlay at a time. Taken before the turn.
  std::atomic<bool> upkeep_queued_ = false;
  Scrub scrub_;  // Belongs to whoever has set upkeep_queued_.

  // The turn guards these.
  bool closed_ = false;
  std::string job_in_doubt_;
  uint64_t followed_when_leased_ = 0;
  uint64_t followed_when_inspected_ = 0;
  std::deque<Appended> appended_;
  size_t appended_bytes_ = 0;
  MemoryCharge charge_;

  mutable std::mutex requests_mutex_;
  RecentRequests requests_;  // Guarded by requests_mutex_. Complete while the lease is held.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_STORE_H_
