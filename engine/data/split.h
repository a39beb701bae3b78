// The split of a Fit's rows into training and validation sets.

#ifndef FACTORD_ENGINE_DATA_SPLIT_H_
#define FACTORD_ENGINE_DATA_SPLIT_H_

#include <span>
#include <vector>

#include "engine/data/dataset.h"

namespace factord::engine {

// With fewer rows a validation split says too little, and a Fit takes fixed settings.
inline constexpr size_t kMinRowsToSplit = 200;
inline constexpr int kEpochsWithoutSplit = 30;

// Turns random bits into a uniform draw from [0, 1). Unlike the standard's distributions, it is
// portable.
inline double UniformDraw(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// Both parts keep the order of the rows.
struct Split {
  std::vector<Example> training;
  std::vector<Example> held_out;
};

// Returns how many lists a validation can afford, since each takes a score for every item.
double MaxListsToValidate(size_t items);

// Holds out a tenth of the rows, or 200,000 if that is less.
Split SplitForRating(std::span<const Example> rows, uint64_t seed);

// Holds out a fifth of the pairs of a few thousand users, but never all of a user's pairs. The
// pairs must be in order of user.
Split SplitForRanking(std::span<const Example> pairs, size_t items, uint64_t seed);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_SPLIT_H_
