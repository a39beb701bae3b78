#include "engine/catalog/refits.h"

#include <algorithm>

#include "status/errors.h"

namespace factord::engine {

Refits::Clock::time_point Refits::not_before() const {
  const std::lock_guard lock(mutex_);
  return not_before_;
}

void Refits::Record(const absl::Status& outcome, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (outcome.ok()) failures_ = 0;
  not_before_ = outcome.ok() ? now : now + kPause * (1 << std::min(failures_, 6));
  notice_.clear();
  if (outcome.ok() || absl::IsCancelled(outcome)) return;
  notice_ = "the last one was skipped: " + MessageOf(outcome);
  ++skipped_;
  ++failures_;
}

v1::Refits Refits::Describe(v1::Refits plan, bool due) const {
  const std::lock_guard lock(mutex_);
  if (due) plan.set_notice(notice_);
  plan.set_skipped(skipped_);
  return plan;
}

}  // namespace factord::engine
