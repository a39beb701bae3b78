#ifndef FACTORD_ENGINE_ROUNDS_ROUNDS_H_
#define FACTORD_ENGINE_ROUNDS_ROUNDS_H_

#include <absl/status/statusor.h>

#include <functional>
#include <mutex>

#include "engine/rounds/rendezvous.h"

namespace factord::engine {

class Model;

// A model's synchronous rounds and its barrier. Each call takes a write turn, to join the others
// that wait. The turn that finds them complete commits one write for them all.
//
// Thread-safe, and no call blocks.
class Rounds {
 public:
  using Clock = Rendezvous::Clock;
  using ReadGradients = std::function<absl::StatusOr<kvstore::Gradients>(const kvstore::ReadView&)>;

  explicit Rounds(Model& model) : model_(model) {}

  // The gradients may borrow from whatever `caller.done` keeps alive.
  void Push(Caller caller, uint64_t round, const ReadGradients& read_gradients);
  void Barrier(Caller caller);

  // Ends the waits that have timed out, or that have lost their caller or their model.
  void Tick(Clock::time_point now);

  // Returns the number of calls that wait for other workers.
  size_t waiting();

 private:
  struct WaitPoint {
    const bool is_round;
    Rendezvous rendezvous;
    bool tick_queued = false;
  };
  struct Turn;

  void Join(WaitPoint& point, Caller caller, const ReadGradients& admit);
  void Tick(WaitPoint& point, Clock::time_point now);

  // These must run in a write's turn, with mutex_ held. TryToEnd releases it.
  static void DismissInvalidMembers(WaitPoint& point, const v1::Sync& sync,
                                    const kvstore::ReadView& view, Clock::time_point now);
  absl::StatusOr<kvstore::WriteBatch> TryToEnd(WaitPoint& point, v1::Sync sync,
                                               const kvstore::ReadView& view, Clock::time_point now,
                                               Turn& turn, std::unique_lock<std::mutex> lock);

  Model& model_;
  std::mutex mutex_;  // Guards the rest.
  WaitPoint round_{true};
  WaitPoint barrier_{false};
  Misses misses_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ROUNDS_ROUNDS_H_
