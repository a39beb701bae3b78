// The translation of a WriteBatch into the cells that it changes.

#ifndef FACTORD_KVSTORE_CLUSTER_TRANSLATE_H_
#define FACTORD_KVSTORE_CLUSTER_TRANSLATE_H_

#include <absl/status/statusor.h>

#include "kvstore/cluster/reader.h"

namespace factord::kvstore::cluster {

// Returns the entry that does to the cells what `batch` does to contents. The batch must have
// passed Check, and `reader` reads at the state `before`.
absl::StatusOr<Entry> Translate(const State& before, const WriteBatch& batch, Reader& reader);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_TRANSLATE_H_
