// The choice of a trial's candidates, and their counts.

#ifndef FACTORD_ENGINE_KINDS_BLEND_TRIAL_MAKER_H_
#define FACTORD_ENGINE_KINDS_BLEND_TRIAL_MAKER_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/status/statusor.h>

#include <random>
#include <span>
#include <vector>

#include "engine/data/pair_matrix.h"
#include "engine/kinds/blend/transitions.h"
#include "engine/kinds/blend/trend_counts.h"
#include "engine/kinds/blend/trials.h"
#include "engine/kinds/dot_product/solver.h"
#include "engine/kinds/two_tower/training.h"

namespace factord::engine {

// Makes trials from the signals as they stand at one moment of a Fit's replay. Users and items are
// places in its PairRows and FitItems, and so are the ids of events and transitions. It borrows all
// it is given.
class TrialMaker {
 public:
  struct Sources {
    const AlsSolver& taste;
    const TrendCounts& trends;
    Transitions& transitions;
    const BlendWeights& weights;  // For the types and the half-lives.
    std::string_view goal;
    const FitItems& items;
    const TrainedTowers* towers;  // Null if they are not tried.
  };

  // What is known of the user whom a list is for.
  struct Subject {
    std::optional<uint32_t> user;  // Absent for a visitor.
    std::span<const Event> events;
    std::span<const uint32_t> seen;
  };

  // `known` are the pairs so far.
  TrialMaker(Sources sources, std::span<const Example> known, uint64_t seed);

  // Finds the best items by taste, for the only users whom trials can then be made for.
  void Expect(std::vector<uint32_t> users, const PairMatrix& seen);

  // Notes that an item's trends have risen, and whether it has gained a user.
  void NoteEvent(uint32_t item, bool is_new_pair);

  // `wanted` is sorted, and has each item once.
  absl::StatusOr<Trial> Make(Trial::Sort sort, const Subject& subject,
                             std::span<const uint32_t> wanted);

 private:
  // What one trial knows of an item.
  struct PairFeatures {
    absl::InlinedVector<Trial::Count, 2> counts;
    float next = 0;  // These two only choose candidates.
    float repeat = 0;
    float just_had = 0;
    bool in_request = false;
  };
  using PairFeaturesByItem = absl::flat_hash_map<uint32_t, PairFeatures>;

  // What one trial knows of its user.
  struct UserFeatures {
    std::optional<uint32_t> user;
    std::vector<float> recent_taste;
    PairFeaturesByItem notes;
    std::vector<float> matches;  // By item; empty if it has no terms.
    std::vector<float> tower;
  };

  absl::StatusOr<UserFeatures> FeaturesOf(const Subject& subject);
  std::vector<float> MatchesOf(const Subject& subject) const;
  std::vector<float> TowerOf(const Subject& subject) const;
  bool IsListed(uint32_t item) const {
    return users_[item] > 0 || !sources_.items.TermsAt(item).empty();
  }
  std::vector<uint32_t> Contenders(const UserFeatures& known, bool seen,
                                   std::span<const uint32_t> seen_items) const;
  void AddBestBy(std::span<const float> user, const Factors& vectors,
                 std::span<const uint32_t> pool, bool seen, std::vector<uint32_t>& items) const;
  Trial::Candidate Describe(const UserFeatures& known, uint32_t item, Trial& trial) const;

  const Sources sources_;
  std::vector<float> whitening_;
  std::mt19937_64 random_;
  std::vector<float> users_;            // By item.
  std::vector<uint32_t> known_items_;   // Those with any users or terms.
  std::vector<uint32_t> common_items_;  // Those with the most, which have the longest vectors.
  std::vector<uint32_t> tower_items_;   // More of those.
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> best_by_taste_;
  std::vector<bool> is_seen_;  // By item, during one trial.

  // The leading items by each half-life and then by users, with keys that time leaves in order.
  std::array<std::vector<std::pair<double, uint32_t>>, kTrendParts + 1> leaders_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_TRIAL_MAKER_H_
