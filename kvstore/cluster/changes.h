#ifndef FACTORD_KVSTORE_CLUSTER_CHANGES_H_
#define FACTORD_KVSTORE_CLUSTER_CHANGES_H_

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kvstore/base/memory.h"
#include "kvstore/cluster/cells.h"
#include "kvstore/cluster/overlay.h"

namespace factord::kvstore::cluster {

// The latest value of each cell that has been written since some state. A scan that began then may
// have met such a cell in any condition, so laying these values over its result gives one
// consistent, later version.
class Changes {
 public:
  // Tracks `parts`, and any part that is created after `start`. It begins with the cells of the
  // overlay at that state, which the scan may not find either.
  Changes(const State& start, const Overlay& overlay, const std::vector<std::string>& parts,
          MemoryBudget& memory);

  void Add(const Entry& entry);

  // Stops tracking, and returns the first error, which may be `status`.
  absl::Status End(const absl::Status& status = absl::OkStatus());

  bool Has(uint64_t place, Id id) const;
  // The result borrows from this object.
  std::vector<Cell> CellsOf(uint64_t place) const;

 private:
  std::set<uint64_t> ignored_;
  std::map<uint64_t, absl::flat_hash_map<std::string, std::string>> cells_;
  MemoryCharge charge_;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_CHANGES_H_
