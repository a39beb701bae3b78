#ifndef FACTORD_ENGINE_MATH_PARALLEL_H_
#define FACTORD_ENGINE_MATH_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace factord::engine {

// Calls work(begin, end) for each block of the range from 0 to `count`, on the calling thread and
// up to `threads` - 1 others, which inherit its priority. The blocks do not depend on `threads`.
template <typename Work>
void ForEachBlock(size_t threads, size_t count, size_t block, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto take_blocks = [&] {
    for (size_t begin = 0; (begin = next.fetch_add(block)) < count;) {
      work(begin, std::min(begin + block, count));
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads && (helpers.size() + 1) * block < count) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_blocks));
  }
  take_blocks();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_PARALLEL_H_
