// The first pass of a top-K scan, over items in 8 bits. It has a twin in `plain` that states what
// it computes.

#ifndef FACTORD_ENGINE_MATH_CONTENDERS_H_
#define FACTORD_ENGINE_MATH_CONTENDERS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace factord::engine {

// Items come in blocks. A block has the first two codes of each of its items, then the next two
// of each, and so on.
inline constexpr size_t kBlockItems = 16;

constexpr size_t CodeIndex(size_t width, size_t item, size_t column) {
  return item / kBlockItems * kBlockItems * width + column / 2 * 2 * kBlockItems +
         item % kBlockItems * 2 + column % 2;
}

struct CodedItems {
  size_t width = 0;  // Even.
  std::span<const int8_t> codes;

  // By item, for a whole number of blocks.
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

// Appends, in any order, each pair whose bound is not below the query's threshold. That is the dot
// product of their codes times both scales, plus the error times the length, plus the bias.
void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders);

namespace plain {

void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders);

}  // namespace plain
}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_CONTENDERS_H_
