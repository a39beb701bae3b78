// A blend's score. It is a weighted sum of signals, with one set of weights for the items that the
// user has seen and one for the others. Taste is an mf's score, and the same for a user who had
// only the latest items. Each counted signal is log(1 + a weighted sum of counts), so it is 0
// without evidence, and no count can swamp the rest. Content is a TermProfile's match, and towers
// are a two_tower's score.

#ifndef FACTORD_ENGINE_KINDS_BLEND_FORMULA_H_
#define FACTORD_ENGINE_KINDS_BLEND_FORMULA_H_

#include <absl/status/statusor.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/statistics.h"

namespace factord::engine {

using storage::v1::BlendWeights;
using storage::v1::Mixture;
using storage::v1::SignalWeights;

inline constexpr size_t kTrendParts = 6;
inline constexpr size_t kNextParts = 3;
inline constexpr size_t kRepeatParts = 4;
using TrendParts = std::array<float, kTrendParts>;
using NextParts = std::array<float, kNextParts>;
using RepeatParts = std::array<float, kRepeatParts>;

// What is known of a user and an item. The counts are weighted and summed already.
struct Evidence {
  float taste = 0;
  float recent_taste = 0;
  float next = 0;
  float trending = 0;
  float repeat = 0;
  float just_had = 0;
  bool in_request = false;
  bool seen = false;
  float content = 0;
  float new_content = 0;  // That, times the item's Newness.
  float towers = 0;

  // Returns the same with each count replaced by its signal.
  Evidence Signals() const {
    Evidence signals = *this;
    for (float* count : {&signals.next, &signals.trending, &signals.repeat})
      *count = std::log1p(*count);
    return signals;
  }
};

// Says how far an item is still known by its details alone: 1 with no users, and a half with two.
inline float Newness(float users) { return 2 / (2 + users); }

// One term of the score: a value, its weight, and the signal that it belongs to.
struct SignalField {
  std::string_view signal;
  float Evidence::*value;
  float (SignalWeights::*weight)() const;
  void (SignalWeights::*set_weight)(float);

  float In(const SignalWeights& weights) const { return (weights.*weight)(); }
  void Set(SignalWeights& weights, float to) const { (weights.*set_weight)(to); }
};

// The first of each signal holds its share among a Fit's `spreads`.
inline constexpr std::array<SignalField, 8> kSignalFields = {{
    {"taste", &Evidence::taste, &SignalWeights::taste, &SignalWeights::set_taste},
    {"taste", &Evidence::recent_taste, &SignalWeights::recent_taste,
     &SignalWeights::set_recent_taste},
    {"next", &Evidence::next, &SignalWeights::next, &SignalWeights::set_next},
    {"trending", &Evidence::trending, &SignalWeights::trending, &SignalWeights::set_trending},
    {"repeat", &Evidence::repeat, &SignalWeights::repeat, &SignalWeights::set_repeat},
    {"content", &Evidence::content, &SignalWeights::content, &SignalWeights::set_content},
    {"content", &Evidence::new_content, &SignalWeights::new_content,
     &SignalWeights::set_new_content},
    {"towers", &Evidence::towers, &SignalWeights::towers, &SignalWeights::set_towers},
}};

inline const SignalField& FirstFieldOf(std::string_view signal) {
  return *std::ranges::find(kSignalFields, signal, &SignalField::signal);
}

// Returns the score that some Evidence::Signals give.
inline float Weigh(const BlendWeights& weights, const Evidence& signals) {
  const SignalWeights& own = signals.seen ? weights.seen() : weights.unseen();
  return own.taste() * signals.taste + own.recent_taste() * signals.recent_taste +
         own.trending() * signals.trending + own.next() * signals.next +
         own.repeat() * signals.repeat + own.just_had() * signals.just_had +
         (signals.in_request ? own.in_request() : 0) + own.constant() +
         own.content() * signals.content + own.new_content() * signals.new_content +
         own.towers() * signals.towers;
}

// Returns what some counts of one class of types add to a signal's sum.
inline float Mix(const Mixture& mixture, size_t type, std::span<const float> parts) {
  float sum = 0;
  for (size_t part = 0; part < parts.size(); ++part) sum += mixture.by_part(part) * parts[part];
  return sum * mixture.by_type(type);
}

// Returns the weights that stand until events show better ones. `visits` sets the half-lives.
BlendWeights DefaultWeights(double visits = 0, std::span<const std::string> types = {});

// When and for whom a list is asked. What a user has just had says much more than its last visit
// does.
enum class Situation {
  kBetweenSessions,
  kInSession,
  kVisitor,  // Only the request's `recent` items are known.
};
inline constexpr std::array kSituations = {Situation::kBetweenSessions, Situation::kInSession,
                                           Situation::kVisitor};

// A blend's weights for each situation.
class SituatedWeights {
 public:
  explicit SituatedWeights(const BlendWeights& weights) : sets_{weights, weights, weights} {}

  // Takes them out of the statistics, or returns the default ones.
  static absl::StatusOr<SituatedWeights> In(const Statistics& statistics);

  BlendWeights& operator[](Situation situation) { return sets_[static_cast<size_t>(situation)]; }
  const BlendWeights& operator[](Situation situation) const {
    return sets_[static_cast<size_t>(situation)];
  }
  std::span<const BlendWeights> all() const { return sets_; }

  // Returns the first set, which also has what all of them share and what describes them.
  const BlendWeights& main() const { return sets_.front(); }
  bool use_next() const;
  bool use_towers() const;

 private:
  std::array<BlendWeights, kSituations.size()> sets_;
};

// Returns the class of a type: its place among the weights' types, or else one past them. An event
// with no type counts as the goal.
size_t ClassOf(const BlendWeights& weights, std::string_view type, std::string_view goal);

// These return the half-life of one part, in visits. The first part of `repeat` does not fade.
double TrendHalfLife(const BlendWeights& weights, size_t part);
double RepeatHalfLife(const BlendWeights& weights, size_t part);

// These return what is left of an event in each part, at an age.
TrendParts TrendFades(const BlendWeights& weights, double age);
RepeatParts RepeatFades(const BlendWeights& weights, double age);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_FORMULA_H_
