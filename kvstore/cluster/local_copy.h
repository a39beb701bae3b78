// A node's local copy of a model, and the resources that all such copies share.

#ifndef FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_
#define FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_

#include <map>
#include <memory>

#include "kvstore/cluster/cache.h"
#include "kvstore/cluster/resident_part.h"
#include "kvstore/cluster/settings.h"
#include "kvstore/cluster/shards.h"
#include "kvstore/store/store.h"

namespace factord::kvstore::cluster {

// What the models of one node share.
struct NodeContext {
  const StoreOptions options;
  Valkey& valkey;
  NodeSettings settings;
  const Path scratch;  // A directory for spools.
  Shards shards{valkey};
  CellCache cache{options.memory};
};

// One version of a model, as a node has it: the state, cells in the cache, and the resident parts.
//
// Const methods may run together.
class LocalCopy {
 public:
  using ResidentParts = std::map<ResidentPart::Key, std::unique_ptr<ResidentPart>>;

  explicit LocalCopy(NodeContext& node) : node_(node) {}

  const State& state() const { return state_; }
  const Contents& metadata() const { return metadata_; }
  uint64_t ScopeOf(uint64_t place) const { return Mix(epoch_ ^ place); }

  ResidentPart* FindResident(const ResidentPart::Key& key) const;
  size_t resident_bytes() const;

  // Adds a resident part, which must be at this version, unless the copy has it already.
  void AddResident(std::unique_ptr<ResidentPart> resident);

  // Applies the next write. A resident part that outgrows the memory is dropped.
  void Install(const Entry& entry);

  // Jumps to any other state, and forgets all cells but those of `staged`, which must be at that
  // state. Returns the old resident parts, which may take long to free.
  ResidentParts Reset(const State& state, const LocalCopy* staged = nullptr);

 private:
  NodeContext& node_;
  State state_;
  Contents metadata_;
  uint64_t epoch_ = NewStamp();
  ResidentParts residents_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_LOCAL_COPY_H_
