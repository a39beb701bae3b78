// Each user's items in order, from which two towers learn what comes next.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_SEQUENCES_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_SEQUENCES_H_

#include <limits>
#include <random>
#include <span>
#include <vector>

#include "engine/data/split.h"
#include "engine/data/timeline.h"
#include "engine/kinds/two_tower/user_tower.h"

namespace factord::engine {

// A user's sequence is its undated items, and then its dated events. Users and items are places in
// the Fit's PairRows. Each step of a sequence is an example.
class Sequences {
 public:
  // Takes those of the timeline's events before `end` whose pairs are among `pairs`, which are in
  // order of user and item.
  Sequences(std::span<const Example> pairs, const Timeline& timeline, size_t users,
            double end = std::numeric_limits<double>::infinity());

  size_t size() const { return items_.size(); }
  size_t bytes() const { return (2 * items_.size() + 2 * starts_.size()) * sizeof(uint32_t); }
  uint32_t ItemAt(size_t step) const { return items_[step]; }

  // Sets `items` to those from which a step is to be foretold. Undated items have no order, so one
  // of them follows from any of the others.
  void ItemsBefore(size_t step, std::mt19937_64& random, UserItems& items) const;

  // Returns the items that stand for a user after all its steps.
  UserItems LatestOf(uint32_t user) const;

  // Holds out the pair that each of some users took up last, or else one at random.
  Split HoldOutTheLast(std::span<const Example> pairs, size_t items, uint64_t seed) const;

 private:
  void Collect(uint32_t user, size_t end, size_t first_undated, UserItems& items) const;

  std::vector<uint32_t> items_;
  std::vector<uint32_t> users_;        // By step.
  std::vector<uint32_t> starts_;       // By user, and one more.
  std::vector<uint32_t> first_dated_;  // By user.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_SEQUENCES_H_
