#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_

#include <memory>
#include <mutex>

#include "engine/math/algebra.h"
#include "kvstore/table/table.h"

namespace factord::engine {

// A cache of the Gram matrix of a table's weights. It is recomputed once a sixteenth of the rows
// have changed. For a huge table it is computed from a sample.
//
// Thread-safe.
class GramCache {
 public:
  // Returns the Gram matrix. `table` may be a sample of a table that has `rows` rows. With
  // `rectified`, negative weights count as 0.
  std::shared_ptr<const Gram> Of(const kvstore::Table& table, size_t rows, bool rectified);

 private:
  std::mutex mutex_;
  kvstore::ChangeFeed::Position summed_at_;
  std::shared_ptr<const Gram> gram_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_
