#include "engine/model/activity.h"

namespace factord::engine {
namespace {

Activity::Losses Together(const Activity::Losses& a, const Activity::Losses& b) {
  return {a.examples + b.examples, a.sum + b.sum};
}

}  // namespace

void Activity::CountTraining(size_t examples, double mean_loss) {
  if (examples == 0) return;
  const Losses call{examples, mean_loss * static_cast<double>(examples)};
  const std::lock_guard lock(mutex_);
  totals_.learned = Together(totals_.learned, call);
  if (calls_ == kMaxLossPoints * calls_per_point_) {
    for (size_t i = 0; i < kMaxLossPoints / 2; ++i) {
      curve_[i] = Together(curve_[2 * i], curve_[2 * i + 1]);
    }
    curve_.resize(kMaxLossPoints / 2);
    calls_per_point_ *= 2;
  }
  if (calls_++ % calls_per_point_ == 0) curve_.emplace_back();
  curve_.back() = Together(curve_.back(), call);
}

void Activity::CountAnswers(v1::Source source, size_t count) {
  const std::lock_guard lock(mutex_);
  totals_.answers.at(source) += count;
}

void Activity::CountRound(bool applied, size_t stragglers) {
  const std::lock_guard lock(mutex_);
  ++(applied ? totals_.rounds : totals_.failed_rounds);
  totals_.stragglers += stragglers;
}

void Activity::CountRejections(size_t count) {
  const std::lock_guard lock(mutex_);
  totals_.rejections += count;
}

Activity::Totals Activity::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

std::vector<Activity::Losses> Activity::curve() const {
  const std::lock_guard lock(mutex_);
  return curve_;
}

}  // namespace factord::engine
