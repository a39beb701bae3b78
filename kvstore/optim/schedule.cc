#include "kvstore/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "kvstore/base/bounds.h"

namespace factord::kvstore {
namespace {

constexpr int kMaxMilestones = 1000;

template <typename Decay>
absl::Status CheckFactor(const Decay& decay) {
  if (!decay.has_factor()) return InvalidArgument("factor is missing; set it from 0 to 1");
  return CheckBetween("factor", decay.factor(), 0, 1);
}

absl::Status Resolve(v1::Warmup& warmup) {
  warmup.set_steps(warmup.steps());
  warmup.set_start_rate(warmup.start_rate());
  warmup.set_constant(warmup.constant());
  return CheckBetween("start_rate", warmup.start_rate(), 0);
}

absl::Status Resolve(v1::FactorDecay& decay) {
  if (!decay.has_final_rate()) decay.set_final_rate(1e-8);
  if (decay.steps() == 0) return InvalidArgument("steps is 0; set it to 1 or more");
  RETURN_IF_ERROR(CheckFactor(decay));
  return CheckBetween("final_rate", decay.final_rate(), 0);
}

absl::Status Resolve(const v1::MultiFactorDecay& decay) {
  const auto& milestones = decay.milestones();
  RETURN_IF_ERROR(CheckBetween("the number of milestones", milestones.size(), 1, kMaxMilestones));
  const auto fall = std::adjacent_find(milestones.begin(), milestones.end(), std::greater_equal());
  if (fall != milestones.end()) {
    return InvalidArgument("milestone {} follows {}; they must rise", fall[1], fall[0]);
  }
  return CheckFactor(decay);
}

template <typename Decay>
absl::Status ResolveFall(Decay& decay, uint64_t warmup_steps) {
  decay.set_final_rate(decay.final_rate());
  if (decay.max_steps() <= warmup_steps) {
    return InvalidArgument("max_steps is {}; set it above the {} steps of warm-up",
                           decay.max_steps(), warmup_steps);
  }
  return CheckBetween("final_rate", decay.final_rate(), 0);
}

// Returns how far `step` is from `first` to `last`, as a fraction of at most 1.
double Progress(uint64_t step, uint64_t first, uint64_t last) {
  return std::min(1.0, static_cast<double>(step - first) / static_cast<double>(last - first));
}

}  // namespace

absl::StatusOr<v1::Schedule> ResolveSchedule(v1::Schedule schedule) {
  if (schedule.has_warmup()) {
    RETURN_IF_ERROR(Within("schedule.warmup", Resolve(*schedule.mutable_warmup())));
  }
  const uint64_t warmup_steps = schedule.warmup().steps();
  if (schedule.has_factor()) {
    RETURN_IF_ERROR(Within("schedule.factor", Resolve(*schedule.mutable_factor())));
  } else if (schedule.has_multi_factor()) {
    RETURN_IF_ERROR(Within("schedule.multi_factor", Resolve(schedule.multi_factor())));
  } else if (schedule.has_poly()) {
    v1::PolyDecay& poly = *schedule.mutable_poly();
    if (!poly.has_power()) poly.set_power(2);
    RETURN_IF_ERROR(Within("schedule.poly", CheckBetween("power", poly.power(), 0)));
    RETURN_IF_ERROR(Within("schedule.poly", ResolveFall(poly, warmup_steps)));
  } else if (schedule.has_cosine()) {
    RETURN_IF_ERROR(
        Within("schedule.cosine", ResolveFall(*schedule.mutable_cosine(), warmup_steps)));
  }
  return schedule;
}

double RateAt(const v1::Schedule& resolved, double base_rate, uint64_t step) {
  const v1::Warmup& warmup = resolved.warmup();
  if (step < warmup.steps()) {
    if (warmup.constant()) return warmup.start_rate();
    return std::lerp(warmup.start_rate(), base_rate, Progress(step, 0, warmup.steps()));
  }
  if (resolved.has_factor()) {
    const v1::FactorDecay& decay = resolved.factor();
    const uint64_t cuts = (step - 1) / decay.steps();
    // The floor stops a fall; it never raises a rate that began below it.
    return std::max(base_rate * std::pow(decay.factor(), cuts),
                    std::min(base_rate, decay.final_rate()));
  }
  if (resolved.has_multi_factor()) {
    const auto& milestones = resolved.multi_factor().milestones();
    const auto cuts =
        std::lower_bound(milestones.begin(), milestones.end(), step) - milestones.begin();
    return base_rate * std::pow(resolved.multi_factor().factor(), cuts);
  }
  if (resolved.has_poly()) {
    const v1::PolyDecay& decay = resolved.poly();
    const double progress = Progress(step, warmup.steps(), decay.max_steps());
    return std::lerp(decay.final_rate(), base_rate, std::pow(1 - progress, decay.power()));
  }
  if (resolved.has_cosine()) {
    const v1::CosineDecay& decay = resolved.cosine();
    const double angle = std::numbers::pi * Progress(step, warmup.steps(), decay.max_steps());
    return std::lerp(decay.final_rate(), base_rate, (1 + std::cos(angle)) / 2);
  }
  return base_rate;
}

}  // namespace factord::kvstore
