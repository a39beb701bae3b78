#include "engine/catalog/refits.h"

#include <algorithm>
#include <cmath>

#include "status/errors.h"

namespace factord::engine {
namespace {

// Empty if it does refit itself.
std::string_view WhyNever(const v1::ModelSpec& spec, const Statistics& statistics) {
  if (spec.refit_growth() == 0) return "off, as refit_growth is 0";
  if (!spec.keep_history()) return "off, as keep_history is false";
  if (statistics.foreign_rows())
    return "off until the next Fit, as rows have come by Assign, Push or import, or with no "
           "history";
  return "";
}

uint64_t DueAt(const v1::ModelSpec& spec, const Statistics& statistics) {
  constexpr double kFewestPairs = 100;
  return std::llround(
      std::max(kFewestPairs, spec.refit_growth() * static_cast<double>(statistics.fitted_pairs())));
}

}  // namespace

bool RefitIsDue(const v1::ModelSpec& spec, const Statistics& statistics) {
  return WhyNever(spec, statistics).empty() && statistics.new_pairs() >= DueAt(spec, statistics);
}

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

v1::Refits Refits::Describe(const v1::ModelSpec& spec, const Statistics& statistics) const {
  v1::Refits refits;
  refits.set_new_pairs(statistics.new_pairs());
  refits.set_notice(std::string(WhyNever(spec, statistics)));
  if (refits.notice().empty()) refits.set_due_at(DueAt(spec, statistics));
  const std::lock_guard lock(mutex_);
  if (RefitIsDue(spec, statistics)) refits.set_notice(notice_);
  refits.set_skipped(skipped_);
  return refits;
}

}  // namespace factord::engine
