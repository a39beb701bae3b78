#ifndef FACTORD_ENGINE_DATA_PAIR_MATRIX_H_
#define FACTORD_ENGINE_DATA_PAIR_MATRIX_H_

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "engine/data/dataset.h"

namespace factord::engine {

// A sparse matrix (CSR) of pairs, with a row for each user or for each item. Within a group they
// keep their order.
class PairMatrix {
 public:
  struct Entry {
    uint32_t column = 0;
    float value = 0;
  };

  static PairMatrix ByUser(std::span<const Example> pairs, size_t users) {
    return {pairs, users, &Example::first, &Example::second};
  }
  static PairMatrix ByItem(std::span<const Example> pairs, size_t items) {
    return {pairs, items, &Example::second, &Example::first};
  }

  size_t rows() const { return offsets_.size() - 1; }
  size_t size() const { return entries_.size(); }

  // These return the entries of one row, or of a range of rows.
  std::span<const Entry> Row(size_t row) const { return Rows(row, row + 1); }
  std::span<const Entry> Rows(size_t begin, size_t end) const {
    return std::span(entries_).subspan(offsets_[begin], offsets_[end] - offsets_[begin]);
  }

 private:
  PairMatrix(std::span<const Example> pairs, size_t rows, uint32_t Example::*row,
             uint32_t Example::*column)
      : offsets_(rows + 1), entries_(pairs.size()) {
    for (const Example& pair : pairs) ++offsets_[pair.*row + 1];
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    std::vector<size_t> next = offsets_;
    for (const Example& pair : pairs) entries_[next[pair.*row]++] = {pair.*column, pair.label};
  }

  std::vector<size_t> offsets_;
  std::vector<Entry> entries_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_PAIR_MATRIX_H_
