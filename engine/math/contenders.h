// The first pass of a top-K scan, which finds candidates among items quantized to 8 bits. Its twin
// in `plain` is the reference implementation.

#ifndef FACTORD_ENGINE_MATH_CONTENDERS_H_
#define FACTORD_ENGINE_MATH_CONTENDERS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace factord::engine {

// Codes are stored in blocks of this many items. A block has the first two codes of each of its
// items, then the next two of each, and so on.
inline constexpr size_t kBlockItems = 16;

constexpr size_t CodeIndex(size_t width, size_t item, size_t column) {
  return item / kBlockItems * kBlockItems * width + column / 2 * 2 * kBlockItems +
         item % kBlockItems * 2 + column % 2;
}

struct CodedItems {
  size_t width = 0;  // Even.
  std::span<const int8_t> codes;

  // These have an entry for each item, padded to a whole number of blocks.
  std::span<const float> scales;
  std::span<const float> errors;
  std::span<const float> biases;  // May be empty.
};

struct CodedQuery {
  const int16_t* codes = nullptr;
  float scale = 0;
  float length = 0;
  float threshold = 0;
};

struct Contender {
  uint32_t query = 0;
  uint32_t item = 0;
  float bound = 0;
};

// Appends, in any order, each pair of a query and an item whose score may reach the query's
// threshold. The upper bound on a score is the dot product of the codes times both scales, plus the
// item's error times the query's length, plus the item's bias.
void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders);

namespace plain {

void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders);

}  // namespace plain
}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_CONTENDERS_H_
