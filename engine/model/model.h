#ifndef FACTORD_ENGINE_MODEL_MODEL_H_
#define FACTORD_ENGINE_MODEL_MODEL_H_

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/catalog/expiry.h"
#include "engine/catalog/refits.h"
#include "engine/fit/backlog.h"
#include "engine/learner/learner.h"
#include "engine/model/activity.h"
#include "engine/rounds/rounds.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// A store, and the binding of the spec that it holds. What can be done with a
// model is in free functions: Score, PrepareTrain, Fit and so on.
//
// Thread-safe. Must be owned by a shared_ptr.
class Model : public std::enable_shared_from_this<Model> {
 public:
  using Prepare =
      std::function<absl::StatusOr<kvstore::WriteBatch>(const Binding&, const kvstore::ReadView&)>;

  // Its caches count towards `memory`.
  Model(std::string name, std::shared_ptr<kvstore::Store> store, kvstore::MemoryBudget& memory)
      : name_(std::move(name)), store_(std::move(store)), memory_(memory) {}

  const std::string& name() const { return name_; }
  kvstore::Store& store() const { return *store_; }
  Rounds& rounds() { return rounds_; }
  Expiry& expiry() { return expiry_; }
  Refits& refits() const { return refits_; }

  // Shared, since a write may end after its model has gone.
  const std::shared_ptr<Activity>& activity() const { return activity_; }

  // Once it is OK, reads see that version or a later one.
  absl::Status Await(uint64_t min_version) const;

  // The binding that belongs to the view's version.
  absl::StatusOr<std::shared_ptr<const Binding>> BindingAt(const kvstore::ReadView& view) const;

  // Store::Write, but ABORTED during a Fit that would overwrite the change.
  void Write(kvstore::RequestKey key, Prepare prepare, const kvstore::Store::Done& done,
             Intent intent = {});

  // A Fit's backlog sees every write for as long as it lives.
  void Watch(const std::shared_ptr<Backlog>& backlog);

  // Held while a named checkpoint is on its way to its name.
  std::mutex& saving() { return saving_; }

  // True once, a while after each automatic checkpoint, when those that it replaces have gone. One
  // thread calls it, often.
  bool CheckpointsHaveSettled(std::chrono::steady_clock::time_point now);

  // A restore keeps some live settings, so changes to them are ABORTED during one.
  void set_restoring(bool restoring) { restoring_ = restoring; }

 private:
  std::vector<std::shared_ptr<Backlog>> Fits() const;
  absl::StatusOr<kvstore::WriteBatch> PrepareInTurn(const Prepare& prepare, const Intent& intent,
                                                    const kvstore::ReadView& view) const;

  const std::string name_;
  const std::shared_ptr<kvstore::Store> store_;
  kvstore::MemoryBudget& memory_;
  const std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  Rounds rounds_{*this};
  Expiry expiry_{*this};
  mutable Refits refits_;
  std::atomic<bool> restoring_ = false;
  std::mutex saving_;
  uint64_t checkpoint_version_ = 0;
  std::optional<std::chrono::steady_clock::time_point> settled_at_;

  mutable std::mutex mutex_;                        // Guards the rest.
  mutable std::string bound_settings_;              // What binding_ was made from.
  mutable std::shared_ptr<const Binding> binding_;  // A cache.
  std::vector<std::weak_ptr<Backlog>> fits_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_MODEL_H_
