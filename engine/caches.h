#ifndef FACTORD_ENGINE_CACHES_H_
#define FACTORD_ENGINE_CACHES_H_

#include "engine/kinds/dot_product/gram_cache.h"
#include "engine/search/item_cache.h"

namespace factord::engine {

// What is derived from the rows of an mf or a neural_mf. Each is built when it is first needed, and
// follows its tables' changes.
struct Caches {
  ItemCache& Of(Similarity similarity) {
    return similarity == Similarity::kScore ? scores : cosines;
  }

  void ChargeTo(kvstore::MemoryBudget& memory) {
    scores.ChargeTo(memory);
    cosines.ChargeTo(memory);
  }

  GramCache user_gram;
  GramCache item_gram;
  ItemCache scores{Similarity::kScore};
  ItemCache cosines{Similarity::kCosine};
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CACHES_H_
