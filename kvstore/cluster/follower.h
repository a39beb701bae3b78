#ifndef FACTORD_KVSTORE_CLUSTER_FOLLOWER_H_
#define FACTORD_KVSTORE_CLUSTER_FOLLOWER_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kvstore/base/locks.h"
#include "kvstore/cluster/changes.h"
#include "kvstore/cluster/reader.h"

namespace factord::kvstore::cluster {

// A node's follower of one model, which keeps the local copy up with Valkey and serves reads from
// it. The copy only moves to a version that the replicas have confirmed, and never back. A read
// that meets a shard which the copy does not expect catches up, or has it mended, and begins again.
//
// follower.cc advances the copy, follower_reads.cc reads it, and follower_audit.cc finds and mends
// what Valkey has lost.
//
// Thread-safe.
class Follower {
 public:
  // The lock whose holder may advance the local copy, and may read it with no other lock.
  using Turn = std::unique_lock<FairMutex>;

  // `on_change` is called, with the turn held, when the model appears or disappears.
  Follower(NodeContext& node, const Head& head, std::string name,
           std::function<void(bool)> on_change)
      : node_(node), head_(head), name_(std::move(name)), on_change_(std::move(on_change)) {}

  bool exists() const { return exists_; }

  // Returns the time since the copy was last known to have every acknowledged write.
  Clock::duration lag() const { return Clock::now() - current_at_.load(); }

  void MarkCurrent(Clock::time_point time);

  // Returns whether a write has been pending for longer than its writer should need.
  bool is_abandoned() const { return abandoned_; }
  // Returns for how long confirmed writes have waited for the shards.
  Clock::duration unapplied_time() const { return unapplied_time_; }
  size_t overlay_bytes() const { return overlay_bytes_; }
  // Returns the head's field of this name, as it was last observed.
  uint64_t erased() const { return erased_; }
  // Returns whether Valkey has had a failover or a restart since the last Audit.
  bool needs_audit() const { return exists_ && audited_ != node_.valkey.IdOfPrimaries(); }

  // These two implement the methods of Store that have the same names.
  absl::StatusOr<ReadView> Read() const;
  absl::Status ReadRows(const ReadOptions& options, Store::Reading read);

  // Catches up with `summary`, which was requested at the time `asked`. One thread at a time calls
  // it, often.
  absl::Status Observe(const Head::Summary& summary, Clock::time_point asked);

  // Catches up with every acknowledged write.
  absl::Status Refresh();

  Turn TakeTurn() { return Turn(turn_); }

  // The caller of any method below must hold the turn.

  const LocalCopy& local_copy() const { return local_copy_; }
  const State& state() const { return local_copy_.state(); }
  absl::Status CheckReadable() const;
  ReadView ViewBy(std::shared_ptr<Reader> reader, ReadWriteLock::Shared lock = {}) const;
  std::shared_ptr<Reader> NewReader();

  // Returns the number of changes that came by way of Valkey, and not through Install or Replace.
  uint64_t followed() const { return followed_; }

  // Catches up with the head, and returns whether a write is still pending. With kDurable, it
  // confirms a pending write on behalf of its writer. If the head has gone back, it marks the model
  // as damaged.
  absl::StatusOr<bool> Sync(Confirm confirm = Confirm::kNo);
  // Makes the local copy and the shards agree again after a reader's miss, or else marks the model
  // as damaged.
  absl::Status Reconcile(const Reader::Miss& miss);
  // Checks the marks of all shards, and mends those that lack writes. If that cannot be done, it
  // marks the model as damaged.
  absl::Status Audit();
  // Gives the shards all of the overlay. With a `turn`, it releases that meanwhile, and after an
  // error may no longer hold it.
  absl::Status ApplyOverlay(Turn* turn = nullptr);

  // These two advance the local copy: by one write, or to a state that this node has staged.
  void Install(const SharedEntry& entry);
  void Replace(const State& state, const storage::v1::Digests& digests, const LocalCopy* staged);

  struct Scan {
    std::string part;
    size_t shards = kShards;
    Shards::Take take;
  };

  // Releases the turn, scans the parts, retakes the turn and catches up. What `take` got, with the
  // returned changes laid over it, is those parts as they are now. It returns ABORTED if the model
  // was replaced meanwhile. After an error the turn may no longer be held.
  absl::StatusOr<std::shared_ptr<Changes>> Capture(const std::vector<Scan>& scans, Turn& turn);

  // Reads parts into memory, by way of Capture.
  absl::StatusOr<std::vector<std::unique_ptr<ResidentPart>>> Load(
      const std::vector<ResidentPart::Key>& keys, Turn& turn);

 private:
  // What came of a try to reach the head.
  enum class Outcome {
    kCurrent,
    kChanged,      // The head moved on meanwhile.
    kUnconfirmed,  // There is no way to it until its write is confirmed.
    kLost,         // It lacks writes that were confirmed.
  };

  void Reset(const State& state, Overlay overlay, const LocalCopy* staged = nullptr);
  absl::StatusOr<bool> Follow(uint64_t last);
  bool IsPast(const State& head) const;
  absl::StatusOr<Outcome> JumpTo(const State& target);
  absl::StatusOr<Outcome> Approach(const Head::Latest& latest, bool confirmed);
  void DropApplied(uint64_t generation, uint64_t version);
  absl::Status RemovePlacesOf(const State& replaced) const;
  void Describe();
  absl::Status EndPending() const;
  absl::Status Reach(uint64_t version);
  absl::StatusOr<std::vector<Mark>> FindStrays(Confirm confirm) const;
  absl::Status MarkDamaged(const State& head, uint64_t newest, std::string_view cause);
  absl::Status CatchUpFor(const ReadOptions& options);
  absl::Status ResolveMiss(const Reader::Miss& miss);
  TakeCells LoaderFor(ResidentPart& resident) const;

  NodeContext& node_;
  const Head& head_;
  const std::string name_;
  const std::function<void(bool)> on_change_;

  // These describe the local copy to callers who hold no lock.
  std::atomic<bool> exists_ = false;
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<uint64_t> applied_ = 0;
  std::atomic<size_t> overlay_bytes_ = 0;
  std::atomic<bool> damaged_ = false;
  std::atomic<Clock::time_point> current_at_ = Clock::now();

  std::atomic<uint64_t> audited_ = 0;  // The IdOfPrimaries at the last Audit.

  // These describe the head, as it was last observed.
  std::atomic<bool> abandoned_ = false;
  std::atomic<Clock::duration> unapplied_time_{};
  std::atomic<uint64_t> erased_ = 0;

  // Only the caller of Observe uses these.
  Head::Summary observed_;
  Clock::time_point pending_since_;
  Clock::time_point unapplied_since_ = Clock::now();

  std::mutex load_mutex_;  // Makes readers load a resident part only once. Taken before the turn.
  FairMutex turn_;
  uint64_t followed_ = 0;
  std::vector<std::weak_ptr<Changes>> watches_;

  ReadWriteLock lock_;
  LocalCopy local_copy_{node_};  // To read it, hold lock_ or the turn. To change it, hold both.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_FOLLOWER_H_
