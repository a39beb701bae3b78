#ifndef FACTORD_KVSTORE_BASE_DISTINCT_IDS_H_
#define FACTORD_KVSTORE_BASE_DISTINCT_IDS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kvstore/base/id.h"

namespace factord::kvstore {

// A list of ids without its repeats: entry i of the original list is ids[positions[i]].
struct DistinctIds {
  std::vector<Id> ids;  // In order of first appearance.
  std::vector<uint32_t> positions;
};

DistinctIds Distinct(std::span<const Id> ids);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_DISTINCT_IDS_H_
