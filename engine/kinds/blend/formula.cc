#include "engine/kinds/blend/formula.h"

#include <algorithm>
#include <limits>

#include "status/errors.h"

namespace factord::engine {
namespace {

// Each half-life is that of the part before it, halved so many times.
constexpr int kTrendHalvings = 2;
constexpr int kRepeatHalvings = 3;

void Fill(Mixture& mixture, std::initializer_list<float> by_part, size_t classes) {
  mixture.mutable_by_part()->Assign(by_part.begin(), by_part.end());
  mixture.mutable_by_type()->Resize(static_cast<int>(classes), 1);
}

bool IsWellFormed(const BlendWeights& weights, int classes) {
  const auto has_shape = [&](const Mixture& mixture, int parts) {
    return mixture.by_part_size() == parts && mixture.by_type_size() == classes;
  };
  return has_shape(weights.trending(), kTrendParts) && has_shape(weights.next(), kNextParts) &&
         has_shape(weights.repeat(), kRepeatParts) && weights.types_size() + 1 == classes &&
         weights.best_trend() < kTrendParts && weights.span() > 0;
}

// To halve the half-life is to square what is left.
void FillFades(double half_lives, int halvings, std::span<float> parts) {
  double left = std::exp2(-half_lives);
  for (float& part : parts) {
    if (left < 1e-9) return;
    part = static_cast<float>(left);
    for (int i = 0; i < halvings; ++i) left *= left;
  }
}

}  // namespace

BlendWeights DefaultWeights(double visits, std::span<const std::string> types) {
  constexpr double kMinSpan = 16384;
  BlendWeights weights;
  weights.mutable_types()->Assign(types.begin(), types.end());
  weights.set_span(std::max(visits, kMinSpan));
  Fill(*weights.mutable_trending(), {0.05F, 0.05F, 0.05F, 0.05F, 0, 0}, types.size() + 1);
  Fill(*weights.mutable_next(), {2, 2, 2}, types.size() + 1);
  Fill(*weights.mutable_repeat(), {0.1F, 0.1F, 0.1F, 0.1F}, types.size() + 1);
  weights.set_best_trend(2);
  SignalWeights& unseen = *weights.mutable_unseen();
  unseen.set_taste(5);
  unseen.set_recent_taste(10);
  unseen.set_next(1);
  unseen.set_trending(0.5F);
  unseen.set_repeat(1);
  unseen.set_content(0.5F);
  unseen.set_new_content(3);
  *weights.mutable_seen() = unseen;
  return weights;
}

absl::StatusOr<SituatedWeights> SituatedWeights::In(const Statistics& statistics) {
  const auto& stored = statistics.blend();
  if (stored.empty()) return SituatedWeights(DefaultWeights());
  const auto is_well_formed = [&](const BlendWeights& set) {
    return IsWellFormed(set, stored[0].types_size() + 1);
  };
  if (stored.size() != kSituations.size() ||
      !std::all_of(stored.begin(), stored.end(), is_well_formed))
    return DataLoss("the weights of the model's signals are malformed");
  SituatedWeights weights{BlendWeights()};
  std::copy(stored.begin(), stored.end(), weights.sets_.begin());
  return weights;
}

bool SituatedWeights::use_next() const {
  return std::ranges::any_of(sets_,
                             [](const BlendWeights& set) { return set.unseen().next() > 0; });
}

bool SituatedWeights::use_towers() const {
  return std::ranges::any_of(sets_, [](const BlendWeights& set) {
    return set.unseen().towers() + set.seen().towers() > 0;
  });
}

size_t ClassOf(const BlendWeights& weights, std::string_view type, std::string_view goal) {
  return std::find(weights.types().begin(), weights.types().end(), type.empty() ? goal : type) -
         weights.types().begin();
}

double TrendHalfLife(const BlendWeights& weights, size_t part) {
  return weights.span() / (1 << kTrendHalvings * (part + 1));
}

double RepeatHalfLife(const BlendWeights& weights, size_t part) {
  return part == 0 ? 0 : weights.span() / (1 << kRepeatHalvings * part);
}

TrendParts TrendFades(const BlendWeights& weights, double age) {
  TrendParts fades{};
  FillFades(age / TrendHalfLife(weights, 0), kTrendHalvings, fades);
  return fades;
}

RepeatParts RepeatFades(const BlendWeights& weights, double age) {
  RepeatParts fades{1};
  FillFades(age / RepeatHalfLife(weights, 1), kRepeatHalvings, std::span(fades).subspan(1));
  return fades;
}

}  // namespace factord::engine
