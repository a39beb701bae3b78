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

// Keeps a node's mirror of one model up with Valkey, and reads from it. The mirror only gets to a
// version once the shards have all of it. So a cell that is fetched is either the right one or
// newer, and then the reader catches up and begins again.
//
// Thread-safe.
class Follower {
 public:
  // Whoever has it may move the mirror, and may read it with no other lock.
  using Turn = std::unique_lock<FairMutex>;

  // `on_change` hears, in a turn, when the model has come or gone.
  Follower(NodeContext& node, const Head& head, std::string name,
           std::function<void(bool)> on_change)
      : node_(node), head_(head), name_(std::move(name)), on_change_(std::move(on_change)) {}

  bool exists() const { return exists_; }

  // For how long it has not been known to have every acknowledged write.
  Clock::duration lag() const { return Clock::now() - current_at_.load(); }

  void MarkCurrent(Clock::time_point time);

  // Whether a write has been pending for longer than its writer should need.
  bool is_abandoned() const { return abandoned_; }

  // As Store's.
  absl::StatusOr<ReadView> Read() const;
  absl::Status ReadRows(const ReadOptions& options, Store::Reading read);

  // Catches up with what was seen of the head. One thread at a time calls it, often.
  absl::Status Observe(const Head::Glance& glance, Clock::time_point asked);

  // Catches up with every acknowledged write.
  absl::Status Refresh();

  Turn TakeTurn() { return Turn(turn_); }

  // The rest need the turn.

  const Mirror& mirror() const { return mirror_; }
  const State& state() const { return mirror_.state(); }
  absl::Status CheckReadable() const;
  ReadView ViewBy(std::shared_ptr<Reader> reader, ReadWriteLock::Shared lock = {}) const;
  std::shared_ptr<Reader> NewReader();

  // Counts the changes that came by way of Valkey, and not through Install or Reset.
  uint64_t followed() const { return followed_; }

  // With `finish`, it applies a pending write in the place of its writer. Returns whether one is
  // left.
  absl::StatusOr<bool> Sync(bool finish);

  // Gets the mirror to a version that a reader has met, or finds the model damaged.
  absl::Status Mend(const Reader::Lack& lack);

  // For what this node has committed.
  void Install(const Entry& entry);
  void Reset(const State& state, const Mirror* staged = nullptr);

  struct Scan {
    std::string part;
    size_t shards = kShards;
    Shards::Take take;
  };

  // Scans parts with the turn let go, and then catches up. What `take` got, with the changes
  // laid over it, is those parts as they are now. ABORTED if the model was replaced meanwhile.
  // After an error the turn may be lost.
  absl::StatusOr<std::shared_ptr<Changes>> Capture(const std::vector<Scan>& scans, Turn& turn);

  // The same, into memory.
  absl::StatusOr<std::vector<std::unique_ptr<Whole>>> Load(const std::vector<Whole::Key>& keys,
                                                           Turn& turn);

 private:
  absl::Status Follow(uint64_t last);
  absl::Status Reach(uint64_t version);
  absl::Status CatchUpFor(const ReadOptions& options);
  absl::Status Supply(const Reader::Lack& lack);
  Shards::Take Filler(Whole& whole) const;

  NodeContext& node_;
  const Head& head_;
  const std::string name_;
  const std::function<void(bool)> on_change_;

  // Of the mirror, for those who hold no lock.
  std::atomic<bool> exists_ = false;
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<bool> damaged_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<Clock::time_point> current_at_ = Clock::now();

  // These belong to the caller of Observe.
  uint64_t pending_stamp_ = 0;
  Clock::time_point pending_since_;

  std::mutex load_mutex_;  // So that readers who lack a whole load it once. Taken before the turn.
  FairMutex turn_;
  uint64_t followed_ = 0;
  std::vector<std::weak_ptr<Changes>> watches_;

  ReadWriteLock lock_;
  Mirror mirror_{node_};  // To read it, hold lock_ or the turn. To change it, hold both.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_FOLLOWER_H_
