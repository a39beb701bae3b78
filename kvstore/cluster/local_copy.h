// A node's local copy of a model, and the resources that all such copies share.

#ifndef FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_
#define FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_

#include <algorithm>
#include <limits>
#include <map>
#include <memory>

#include "kvstore/cluster/cache.h"
#include "kvstore/cluster/overlay.h"
#include "kvstore/cluster/resident_part.h"
#include "kvstore/cluster/settings.h"
#include "kvstore/cluster/shards.h"
#include "kvstore/store/store.h"

namespace factord::kvstore::cluster {

// What the models of one node share.
struct NodeContext {
  // Returns the size of an overlay at which its writer makes further writes wait.
  size_t overlay_limit() const { return std::min(size_t{256} << 20, options.memory.limit() / 4); }

  const StoreOptions options;
  Valkey& valkey;
  NodeSettings settings;
  const Path scratch;  // A directory for spools.
  Shards shards{valkey};
  // Counts the overlays. A node must hold them to follow, so only their writers bound them.
  MemoryBudget overlays{std::numeric_limits<size_t>::max()};
  CellCache cache{options.memory, overlays};
};

// One version of a model, as a node has it: the state, the overlay, cells in the cache, and the
// resident parts.
//
// Const methods may run together.
class LocalCopy {
 public:
  using ResidentParts = std::map<ResidentPart::Key, std::unique_ptr<ResidentPart>>;

  explicit LocalCopy(NodeContext& node) : node_(node) {}

  const State& state() const { return state_; }
  const Contents& metadata() const { return metadata_; }
  const Overlay& overlay() const { return overlay_; }
  Overlay& overlay() { return overlay_; }
  uint64_t ScopeOf(uint64_t place) const { return Mix(epoch_ ^ place); }

  ResidentPart* FindResident(const ResidentPart::Key& key) const;
  size_t resident_bytes() const;

  // Adds a resident part, which must be at this version, unless the copy has it already.
  void AddResident(std::unique_ptr<ResidentPart> resident);

  // Applies the next write. A resident part that outgrows the memory is dropped.
  void Install(const SharedEntry& entry);

  // Jumps to any other state, and forgets all cells but those of `staged`, which must be at that
  // state. What may take long to free is returned, or left in `overlay`.
  ResidentParts Reset(const State& state, Overlay& overlay, const LocalCopy* staged);

 private:
  NodeContext& node_;
  State state_;
  Contents metadata_;
  Overlay overlay_{node_.overlays};
  uint64_t epoch_ = NewStamp();
  ResidentParts residents_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_
