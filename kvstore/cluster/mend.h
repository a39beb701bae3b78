// Mending shards that have lost writes.

#ifndef FACTORD_KVSTORE_CLUSTER_MEND_H_
#define FACTORD_KVSTORE_CLUSTER_MEND_H_

#include <absl/status/statusor.h>

#include <span>

#include "kvstore/cluster/head.h"
#include "kvstore/cluster/local_copy.h"

namespace factord::kvstore::cluster {

// Brings the shards that have these marks to the version of `local_copy`, with the writes that the
// stream still has. Returns false, and changes nothing, unless those are all that they lack.
absl::StatusOr<bool> MendShards(std::span<const Mark> strays, const LocalCopy& local_copy,
                                const Head& head, const Shards& shards);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_MEND_H_
