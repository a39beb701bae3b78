// Model, which joins a store to its learner, and the hooks that watch its writes.

#ifndef FACTORD_ENGINE_MODEL_MODEL_H_
#define FACTORD_ENGINE_MODEL_MODEL_H_

#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/learner/learner.h"
#include "engine/model/activity.h"
#include "engine/model/erasure.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// What a write is for, if its batch does not show that.
struct Intent {
  std::shared_ptr<const Inputs> events;
  std::shared_ptr<const Erasure> erasure;
  // What UpdateItems was sent, which outlives the write. Its batch shows only the results.
  const google::protobuf::RepeatedPtrField<v1::Item>* item_changes = nullptr;
  bool gathers = false;  // It waits for other workers, so it is better refused at once.
};

// Says whether the write sets items' details. Any rows in it then follow from those.
inline bool SetsDetails(const Intent& intent, const kvstore::WriteBatch& batch) {
  return intent.erasure == nullptr && !batch.blobs.empty();
}

// Sees each write to a model in its turn, and may refuse it.
class WriteWatcher {
 public:
  virtual ~WriteWatcher() = default;

  // Runs before a write that waits for other workers is prepared.
  virtual absl::Status CheckMayGather() const = 0;

  // Runs once the write is prepared, and before it is installed.
  virtual absl::Status Admit(const Learner& learner, const Intent& intent,
                             kvstore::WriteBatch& batch) = 0;
};

// A store, and the learner of the spec that it holds.
//
// Thread-safe. Must be owned by a shared_ptr.
class Model : public std::enable_shared_from_this<Model> {
 public:
  using Prepare =
      std::function<absl::StatusOr<kvstore::WriteBatch>(const Learner&, const kvstore::ReadView&)>;

  // The learner's caches are charged to `memory`.
  Model(std::string name, std::shared_ptr<kvstore::Store> store, kvstore::MemoryBudget& memory)
      : name_(std::move(name)), store_(std::move(store)), memory_(memory) {}

  const std::string& name() const { return name_; }
  kvstore::Store& store() const { return *store_; }

  // The activity is shared, since a write may end after its model has gone.
  const std::shared_ptr<Activity>& activity() const { return activity_; }

  // Waits until reads see that version or a later one.
  absl::Status Await(uint64_t min_version) const;

  // Returns the learner that belongs to the view's version.
  absl::StatusOr<std::shared_ptr<const Learner>> LearnerAt(const kvstore::ReadView& view) const;

  // Scores examples at one version.
  absl::StatusOr<Scores> Score(const Inputs& inputs,
                               const kvstore::ReadOptions& options = {}) const;

  // Queues a write as Store::Write does, and shows it to the watchers.
  void Write(kvstore::RequestKey key, Prepare prepare, const kvstore::Store::Done& done,
             Intent intent = {});

  // Shows the watcher every write for as long as it lives.
  void Watch(const std::shared_ptr<WriteWatcher>& watcher);

  // A restore keeps some live settings and the details. So during one, a change of those settings
  // is ABORTED, and one of details is UNAVAILABLE, which clients send again by themselves.
  void set_restoring(bool restoring) { restoring_ = restoring; }

 private:
  std::vector<std::shared_ptr<WriteWatcher>> Watchers() const;
  absl::StatusOr<kvstore::WriteBatch> PrepareInTurn(const Prepare& prepare, const Intent& intent,
                                                    const kvstore::ReadView& view) const;

  const std::string name_;
  const std::shared_ptr<kvstore::Store> store_;
  kvstore::MemoryBudget& memory_;
  const std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  std::atomic<bool> restoring_ = false;

  mutable std::mutex mutex_;                        // Guards the rest.
  mutable std::string bound_settings_;              // What learner_ was made from.
  mutable std::shared_ptr<const Learner> learner_;  // A cache.
  std::vector<std::weak_ptr<WriteWatcher>> watchers_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_MODEL_H_
