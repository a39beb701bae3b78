// A bounded heap that keeps the best k items.

#ifndef FACTORD_ENGINE_SEARCH_TOP_K_H_
#define FACTORD_ENGINE_SEARCH_TOP_K_H_

#include <algorithm>
#include <limits>
#include <vector>

#include "kvstore/base/id.h"

namespace factord::engine {

struct Ranked {
  float score = 0;
  kvstore::Id id;

  // Says whether `a` comes first in a list.
  friend bool operator<(const Ranked& a, const Ranked& b) {
    return a.score == b.score ? a.id < b.id : a.score > b.score;
  }
};

// Keeps the best k of the items that it is given. Each item may be given once.
class TopK {
 public:
  explicit TopK(size_t k) : k_(k) {}

  bool full() const { return heap_.size() == k_; }

  // Returns the score below which no item gets in.
  float floor() const {
    return full() ? heap_.front().score : -std::numeric_limits<float>::infinity();
  }

  bool Wants(const Ranked& item) const { return !full() || item < heap_.front(); }

  void Add(const Ranked& item) {
    if (!Wants(item)) return;
    if (full()) {
      std::pop_heap(heap_.begin(), heap_.end());
      heap_.pop_back();
    }
    heap_.push_back(item);
    std::push_heap(heap_.begin(), heap_.end());
  }

  std::vector<Ranked> Sorted() && {
    std::sort_heap(heap_.begin(), heap_.end());
    return std::move(heap_);
  }

 private:
  size_t k_;
  std::vector<Ranked> heap_;  // The worst item is on top.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_TOP_K_H_
