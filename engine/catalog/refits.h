#ifndef FACTORD_ENGINE_CATALOG_REFITS_H_
#define FACTORD_ENGINE_CATALOG_REFITS_H_

#include <absl/status/status.h>

#include <chrono>
#include <mutex>
#include <string>

#include "engine/data/statistics.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The record of one model's automatic refits since the server started. Thread-safe.
class Refits {
 public:
  using Clock = std::chrono::steady_clock;

  // The pause after a refit that failed. It doubles, up to about an hour, while they keep failing.
  static constexpr std::chrono::seconds kPause{60};

  // Returns the earliest time at which the next refit may begin.
  Clock::time_point not_before() const;

  // Records how a refit ended. A cancelled one does not count as skipped.
  void Record(const absl::Status& outcome, Clock::time_point now);

  // Adds this record to a learner's refit plan. `due` says that a refit should be under way.
  v1::Refits Describe(v1::Refits plan, bool due) const;

 private:
  mutable std::mutex mutex_;
  Clock::time_point not_before_;
  std::string notice_;
  uint64_t skipped_ = 0;
  int failures_ = 0;  // Consecutive ones.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_REFITS_H_
