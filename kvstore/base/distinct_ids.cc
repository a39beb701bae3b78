#include "kvstore/base/distinct_ids.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace factord::kvstore {

DistinctIds Distinct(std::span<const Id> ids) {
  // Holds the index at which each id first appears.
  std::vector<uint32_t> table(std::bit_ceil(4 * ids.size()), std::numeric_limits<uint32_t>::max());
  const size_t mask = table.size() - 1;
  const uint64_t seed = SecretSeed();

  // Whether an id is new cannot be predicted, so nothing here branches on it: an
  // empty entry reads as the id's own index, and a repeat is written and then overwritten.
  DistinctIds result{std::vector<Id>(ids.size()), std::vector<uint32_t>(ids.size())};
  for (uint32_t i = 0; i < ids.size(); ++i) {
    size_t entry = ids[i].Hash(seed) & mask;
    while (ids[std::min(table[entry], i)] != ids[i]) entry = (entry + 1) & mask;
    result.positions[i] = table[entry] = std::min(table[entry], i);
  }
  uint32_t count = 0;
  for (uint32_t i = 0; i < ids.size(); ++i) {
    const uint32_t first = std::exchange(result.positions[i], count);
    result.positions[i] = result.positions[first];
    result.ids[count] = ids[i];
    count += static_cast<uint32_t>(first == i);
  }
  result.ids.resize(count);
  return result;
}

}  // namespace factord::kvstore
