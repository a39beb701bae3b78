#ifndef FACTORD_KVSTORE_CLUSTER_MIRROR_H_
#define FACTORD_KVSTORE_CLUSTER_MIRROR_H_

#include <map>
#include <memory>

#include "kvstore/cluster/cache.h"
#include "kvstore/cluster/settings.h"
#include "kvstore/cluster/shards.h"
#include "kvstore/cluster/whole.h"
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

// One version of a model, as a node has it: the state, cells in the cache, and some whole parts.
//
// Const methods may run together.
class Mirror {
 public:
  using Wholes = std::map<Whole::Key, std::unique_ptr<Whole>>;

  explicit Mirror(NodeContext& node) : node_(node) {}

  const State& state() const { return state_; }
  const Contents& shell() const { return shell_; }
  uint64_t ScopeOf(uint64_t place) const { return Mix(epoch_ ^ place); }

  Whole* FindWhole(const Whole::Key& key) const;
  size_t whole_bytes() const;

  // It must be at this version. One that is there already stays.
  void Keep(std::unique_ptr<Whole> whole);

  // The next write. A whole that outgrows the memory is dropped.
  void Install(const Entry& entry);

  // Any other state. It has no cells but those of `staged`, which must have been at that state.
  // Returns the old wholes, which may take long to free.
  Wholes Reset(const State& state, const Mirror* staged = nullptr);

 private:
  NodeContext& node_;
  State state_;
  Contents shell_;
  uint64_t epoch_ = NewStamp();
  Wholes wholes_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_MIRROR_H_
