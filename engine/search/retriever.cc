#include "engine/search/retriever.h"

#include <algorithm>

#include "engine/math/kernels.h"

namespace factord::engine {

bool IsZeroVector(std::span<const float> vector) {
  return std::ranges::all_of(vector, [](float value) { return value == 0; });
}

std::span<const float> Retriever::FeaturesAt(kvstore::Slot slot,
                                             std::vector<float>& scratch) const {
  scratch.resize(width());
  items().ReadAt(slot, scratch);
  return scratch;
}

float Retriever::ScoreAt(const Query& query, kvstore::Slot slot,
                         std::vector<float>& scratch) const {
  if (slot == kvstore::kNoSlot) return query.offset;
  float score = query.offset + BiasAt(slot);
  AddRowDots(width(), query.vector, FeaturesAt(slot, scratch), {&score, 1});
  return score;
}

}  // namespace factord::engine
