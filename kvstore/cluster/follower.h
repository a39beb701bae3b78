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
// it. The copy only moves to a version once the shards have all of it. So a fetched cell is either
// the right one or newer, and on a newer one the read catches up and begins again.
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

  // Returns the number of changes that came by way of Valkey, and not through Install or Reset.
  uint64_t followed() const { return followed_; }

  // Catches up with the head, and returns whether a write is still pending. With `finish`, it
  // applies a pending write on behalf of its writer.
  absl::StatusOr<bool> Sync(bool finish);

  // Advances the local copy to a version that a reader has met, or else marks the model as damaged.
  absl::Status Reconcile(const Reader::Miss& miss);

  // These two advance the local copy: by one write, or to any other state.
  void Install(const Entry& entry);
  void Reset(const State& state, const LocalCopy* staged = nullptr);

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
  absl::Status Follow(uint64_t last);
  absl::Status Reach(uint64_t version);
  absl::Status CatchUpFor(const ReadOptions& options);
  absl::Status ResolveMiss(const Reader::Miss& miss);
  Shards::Take LoaderFor(ResidentPart& resident) const;

  NodeContext& node_;
  const Head& head_;
  const std::string name_;
  const std::function<void(bool)> on_change_;

  // These describe the local copy to callers who hold no lock.
  std::atomic<bool> exists_ = false;
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<bool> damaged_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<Clock::time_point> current_at_ = Clock::now();

  // Only the caller of Observe uses these.
  uint64_t pending_stamp_ = 0;
  Clock::time_point pending_since_;

  std::mutex load_mutex_;  // Makes readers load a resident part only once. Taken before the turn.
  FairMutex turn_;
  uint64_t followed_ = 0;
  std::vector<std::weak_ptr<Changes>> watches_;

  ReadWriteLock lock_;
  LocalCopy local_copy_{node_};  // To read it, hold lock_ or the turn. To change it, hold both.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_FOLLOWER_H_
