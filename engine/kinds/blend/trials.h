// The held-out lists on which a blend's weights are learned and judged.

#ifndef FACTORD_ENGINE_KINDS_BLEND_TRIALS_H_
#define FACTORD_ENGINE_KINDS_BLEND_TRIALS_H_

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <span>
#include <vector>

#include "engine/kinds/blend/formula.h"

namespace factord::engine {

// A count's place among those of a candidate: its class of types, and then its signal's part.
inline constexpr size_t kFirstNextColumn = kTrendParts;
inline constexpr size_t kFirstRepeatColumn = kFirstNextColumn + kNextParts;
inline constexpr size_t kColumnsOfClass = kFirstRepeatColumn + kRepeatParts;

// One list that could have been asked for, with the items that the user went on to have. It holds
// only the candidates that matter: those that some signal puts high, and a sample of the rest.
struct Trial {
  enum class Sort {
    kLive,    // Asked just before a visit.
    kRecent,  // Asked with `recent` items. It is learned from, but not reported.
    kFrozen,  // Asked before all held-out events. It is reported, but not learned from.
  };

  struct Count {
    float value = 0;
    uint32_t column = 0;
  };

  struct Candidate {
    float taste = 0;
    float recent_taste = 0;
    float users = 0;
    float just_had = 0;
    float content = 0;
    float towers = 0;
    float log_mass = 0;  // Of the number of items that it stands for.
    uint32_t first_count = 0;
    uint8_t counts = 0;
    bool seen = false;
    bool in_request = false;
    bool wanted = false;
  };

  std::span<const Count> CountsOf(const Candidate& candidate) const {
    return std::span(counts).subspan(candidate.first_count, candidate.counts);
  }
  // Says whether any event before it had a time.
  bool HasTrends() const {
    return std::ranges::any_of(
        counts, [](const Count& count) { return count.column % kColumnsOfClass < kTrendParts; });
  }

  size_t bytes() const {
    return sizeof(Trial) + candidates.size() * (sizeof(Candidate) + sizeof(Evidence)) +
           counts.size() * sizeof(Count);
  }

  Sort sort = Sort::kLive;
  Situation situation = Situation::kBetweenSessions;
  std::vector<Candidate> candidates;
  std::vector<Count> counts;

  // These count wanted items that the model did not know yet, too.
  size_t wanted_unseen = 0;
  size_t wanted_seen = 0;

  std::vector<Evidence> signals;  // Each candidate's, once the counts have their weights.
};

// The weight of each column of counts.
class ColumnWeights {
 public:
  explicit ColumnWeights(const BlendWeights& weights);

  // Returns the sum that a column belongs to.
  static float Evidence::*SumOf(size_t column);

  float operator[](size_t column) const { return weights_[column]; }
  Evidence EvidenceOf(const Trial& trial, const Trial::Candidate& candidate) const;

 private:
  std::vector<float> weights_;
  float all_time_;
};

// How one list did.
struct ListOutcome {
  double ndcg = 0;
  size_t hits = 0;
};

// A score with which a candidate is never listed.
inline constexpr float kUnlisted = -std::numeric_limits<float>::infinity();

// Lists a trial's candidates by their scores. Without `with_repeats` the seen ones are left out.
ListOutcome ListAndJudge(const Trial& trial, bool with_repeats, std::span<const float> scores);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_TRIALS_H_
