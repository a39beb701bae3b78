// A hash map keyed by ids. Its seed is secret, so clients cannot choose ids that collide.

#ifndef FACTORD_KVSTORE_BASE_ID_MAP_H_
#define FACTORD_KVSTORE_BASE_ID_MAP_H_

#include <absl/container/flat_hash_map.h>

#include "kvstore/base/id.h"

namespace factord::kvstore {

struct IdHash {
  size_t operator()(Id id) const { return id.Hash(seed); }

  uint64_t seed = SecretSeed();
};

// The map borrows the text of its ids. Its order of iteration differs between processes.
template <typename Value>
using IdMap = absl::flat_hash_map<Id, Value, IdHash>;

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_ID_MAP_H_
