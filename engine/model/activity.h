#ifndef FACTORD_ENGINE_MODEL_ACTIVITY_H_
#define FACTORD_ENGINE_MODEL_ACTIVITY_H_

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Counters of one model's activity since the server started. Thread-safe.
class Activity {
 public:
  static constexpr size_t kMaxLossPoints = 256;

  struct Losses {
    uint64_t examples = 0;
    double sum = 0;
  };

  struct Totals {
    Losses learned;
    std::array<uint64_t, v1::Source_ARRAYSIZE> answers{};  // By source.
    uint64_t rounds = 0;
    uint64_t failed_rounds = 0;
    uint64_t stragglers = 0;  // Workers that a round ended without.
    uint64_t rejections = 0;  // By mergers.
  };

  void CountTraining(size_t examples, double mean_loss);
  void CountAnswers(v1::Source source, size_t count);
  void CountRound(bool applied, size_t stragglers);
  void CountRejections(size_t count);

  Totals totals() const;

  // Returns the loss curve of all training so far. Each point but the last sums equally many calls.
  std::vector<Losses> curve() const;

 private:
  mutable std::mutex mutex_;  // Guards the rest.
  Totals totals_;
  std::vector<Losses> curve_;
  uint64_t calls_ = 0;
  uint64_t calls_per_point_ = 1;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_ACTIVITY_H_
