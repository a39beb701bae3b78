// Rendezvous, where workers' calls wait for each other in a round or at a barrier.

#ifndef FACTORD_ENGINE_ROUNDS_RENDEZVOUS_H_
#define FACTORD_ENGINE_ROUNDS_RENDEZVOUS_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/base/recent_requests.h"
#include "kvstore/update/merge.h"

namespace factord::engine {

// The result of a push, a round or a barrier.
struct Outcome {
  uint64_t version = 0;
  kvstore::Rejections rejections;
  std::vector<uint32_t> absent_workers;
};

// A call that may have to wait for other workers' calls.
struct Caller {
  using Done = std::function<void(const absl::StatusOr<Outcome>&)>;

  uint32_t worker = 0;
  kvstore::RequestKey key;
  std::function<absl::Status()> check_waiting;  // Fails once the caller has stopped waiting.
  Done done;                                    // Called once. It must not block.
};

// How many rounds in a row each worker has been left out of.
using Misses = std::map<uint32_t, uint32_t>;

absl::Status CheckWorker(const v1::Sync& sync, uint32_t worker);

// The calls that wait in a round, or at a barrier. It counts workers, and not calls.
class Rendezvous {
 public:
  using Clock = std::chrono::steady_clock;

  struct Member {
    Caller caller;
    kvstore::Sender sender;
    uint64_t version = 0;  // The model's version when the call arrived.
  };

  // The members in order of arrival, and the workers that are absent.
  struct End {
    std::vector<Member> members;
    std::vector<uint32_t> absent;
    absl::Status status;
  };

  bool empty() const { return members_.empty(); }
  size_t size() const { return members_.size(); }

  // Adds a call. A worker may have several only if they repeat one request.
  absl::Status Add(Member member, Clock::time_point now);

  // Ends the call of each member for which `check` gives an error.
  void Dismiss(const std::function<absl::Status(const Member&)>& check, Clock::time_point now);

  // Ends the rendezvous, or returns nothing if it must go on waiting. `name` appears in errors.
  std::optional<End> TryToEnd(const std::string& name, const v1::Sync& sync, Misses& misses,
                              Clock::time_point now);

 private:
  std::vector<Member> members_;
  Clock::time_point began_;
  std::optional<Clock::time_point> emptied_at_;  // When its last member was dismissed.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ROUNDS_RENDEZVOUS_H_
