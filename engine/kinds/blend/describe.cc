#include "engine/kinds/blend/describe.h"

#include <algorithm>

namespace factord::engine {

namespace {

// Details that came after the Fit count by their default weight.
float ShareOfContent(const BlendWeights& weights) {
  const SignalWeights& own = weights.unseen();
  const float weight = own.content() + own.new_content() * Newness(10);
  if (!weights.has_spreads()) return weight;
  const SignalWeights& spreads = weights.spreads();
  if (spreads.content() > 0) return spreads.content();
  const auto others = [](const SignalWeights& of) {
    return of.taste() + of.next() + of.trending() + of.repeat();
  };
  return weight * others(spreads) / others(own);
}

}  // namespace

std::vector<v1::Signal> DescribeWeights(const SituatedWeights& situated, const VisitClock& clock,
                                        bool has_details) {
  const BlendWeights& weights = situated.main();
  const SignalWeights& shares = weights.has_spreads() ? weights.spreads() : weights.unseen();
  const float content = has_details ? ShareOfContent(weights) : 0;
  const double total = std::max(shares.taste() + shares.next() + shares.trending() +
                                    shares.repeat() + content + shares.towers(),
                                1e-30F);
  std::vector<v1::Signal> signals;
  const auto add = [&](const char* name, float share, const Mixture& mixture, double half_life) {
    v1::Signal& signal = signals.emplace_back();
    signal.set_name(name);
    signal.set_weight(share / total);
    if (share == 0) return;
    signal.set_half_life_visits(half_life);
    if (half_life > 0) signal.set_half_life_seconds(clock.SecondsOf(half_life));
    const int typed = std::min(weights.types_size(), mixture.by_type_size());
    for (int type = 0; type < typed; ++type) {
      (*signal.mutable_event_weights())[weights.types(type)] =
          mixture.by_type(type) /
          *std::max_element(mixture.by_type().begin(), mixture.by_type().begin() + typed);
    }
  };
  add("taste", shares.taste(), {}, 0);
  add("next", shares.next(), weights.next(), 0);
  add("trending", shares.trending(), weights.trending(),
      weights.main_trend() < kTrendParts ? TrendHalfLife(weights, weights.main_trend()) : 0);
  add("repeat", shares.repeat(), weights.repeat(),
      RepeatHalfLife(weights, weights.main_repeat() % kRepeatParts));
  if (has_details) add("content", content, {}, 0);
  if (situated.use_towers()) add("towers", shares.towers(), {}, 0);
  return signals;
}

}  // namespace factord::engine
