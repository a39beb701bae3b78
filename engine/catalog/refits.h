#ifndef FACTORD_ENGINE_CATALOG_REFITS_H_
#define FACTORD_ENGINE_CATALOG_REFITS_H_

#include <absl/status/status.h>

#include <chrono>
#include <mutex>
#include <string>

#include "engine/data/statistics.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// How one model's automatic refits have gone since the server started. Thread-safe.
class Refits {
 public:
  using Clock = std::chrono::steady_clock;

  // After one that did not happen. It doubles, up to about an hour, while they keep failing.
  static constexpr std::chrono::seconds kPause{60};

  // The next one begins no sooner.
  Clock::time_point not_before() const;

  // A cancelled one does not count as skipped.
  void Record(const absl::Status& outcome, Clock::time_point now);

  // Adds to a learner's plan how they have gone. `due` says that one should be under way.
  v1::Refits Describe(v1::Refits plan, bool due) const;

 private:
  mutable std::mutex mutex_;
  Clock::time_point not_before_;
  std::string notice_;
  uint64_t skipped_ = 0;
  int failures_ = 0;  // In a row.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_REFITS_H_
