// The batches on which a Fit trains two towers.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_BATCHES_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_BATCHES_H_

#include <random>
#include <span>
#include <vector>

#include "engine/gradient/epoch.h"
#include "engine/kinds/two_tower/sequences.h"
#include "engine/search/fit_items.h"

namespace factord::engine {

// Makes the inputs of TowersToFit, with the negatives that a batch shares. Items are places in the
// FitItems. It borrows the sequences.
class TowerBatches {
 public:
  static constexpr size_t kNegatives = 511;

  TowerBatches(const Sequences& sequences, const FitItems& items, size_t factors, uint64_t seed);

  // Returns an item's terms that are worth learning, which are those of two or more items that
  // have events.
  std::span<const kvstore::Id> TermsAt(size_t item) const {
    return std::span(terms_).subspan(term_offsets_[item],
                                     term_offsets_[item + 1] - term_offsets_[item]);
  }

  // Returns the next `size` examples, or the rest of an epoch. Each epoch has an order of its own.
  FitBatch Next(size_t size);

 private:
  void AddTerms(size_t item, float weight, Bags& bags) const;
  std::vector<float> DropoutMask(size_t rows, size_t examples);

  const Sequences& sequences_;
  const size_t factors_;
  std::mt19937_64 random_;
  std::vector<kvstore::Id> terms_;
  std::vector<size_t> term_offsets_ = {0};
  std::discrete_distribution<uint32_t> negatives_;
  std::vector<float> corrections_;  // By item.
  std::vector<uint32_t> steps_;
  std::span<const uint32_t> unread_;  // Of those.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_BATCHES_H_
