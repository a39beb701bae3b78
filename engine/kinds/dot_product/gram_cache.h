#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_

#include <memory>
#include <mutex>

#include "engine/math/algebra.h"
#include "kvstore/table/table.h"

namespace factord::engine {

// The Gram matrix of a table's weights. It is summed again once a sixteenth of the rows have
// changed, and of a huge table from a sample.
//
// Thread-safe.
class GramCache {
 public:
  // The table may be a sample that stands for so many `rows`. With `rectified`, negative weights
  // count as 0.
  std::shared_ptr<const Gram> Of(const kvstore::Table& table, size_t rows, bool rectified);

 private:
  std::mutex mutex_;
  kvstore::ChangeFeed::Position summed_at_;
  std::shared_ptr<const Gram> gram_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_GRAM_CACHE_H_
