#ifndef FACTORD_ENGINE_CATALOG_LIVE_MODEL_H_
#define FACTORD_ENGINE_CATALOG_LIVE_MODEL_H_

#include <chrono>
#include <mutex>
#include <optional>

#include "engine/catalog/expiry.h"
#include "engine/catalog/refits.h"
#include "engine/model/model.h"
#include "engine/rounds/rounds.h"

namespace factord::engine {

// A model in a catalog, with its rounds, its row expiry and its record of refits.
//
// Thread-safe.
class LiveModel final : public Model {
 public:
  using Model::Model;

  Rounds& rounds() { return rounds_; }
  Expiry& expiry() { return expiry_; }
  Refits& refits() const { return refits_; }

  // Returns the mutex to hold while saving a named checkpoint, until the file has its final name.
  std::mutex& saving() { return saving_; }

  // Returns true once, a while after each automatic checkpoint, when those that it replaces have
  // gone. One thread calls it, often.
  bool CheckpointsHaveSettled(std::chrono::steady_clock::time_point now) {
    const uint64_t version = store().checkpoint_version();
    if (std::exchange(checkpoint_version_, version) != version)
      settled_at_ = now + std::chrono::seconds(2);
    if (!settled_at_ || now < *settled_at_) return false;
    settled_at_.reset();
    return true;
  }

 private:
  Rounds rounds_{*this};
  Expiry expiry_{*this};
  mutable Refits refits_;
  std::mutex saving_;
  uint64_t checkpoint_version_ = 0;
  std::optional<std::chrono::steady_clock::time_point> settled_at_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_LIVE_MODEL_H_
