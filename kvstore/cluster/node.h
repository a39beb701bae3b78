#ifndef FACTORD_KVSTORE_CLUSTER_NODE_H_
#define FACTORD_KVSTORE_CLUSTER_NODE_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kvstore/cluster/store.h"

namespace factord::kvstore::cluster {

// One server's view of a cluster. It has a store for each name that is in the registry, or that has
// lately been asked for.
//
// Thread-safe. Only the const methods are sure not to wait for Valkey.
class Node {
 public:
  Node(const StoreOptions& options, Valkey& valkey, NodeSettings settings, Path scratch,
       ClusterStore::Listener listener)
      : context_{options, valkey, std::move(settings), std::move(scratch)},
        listener_(std::move(listener)) {}

  // Sets the address at which other nodes reach this one. Call it before the first Follow.
  void Advertise(std::string address) { context_.settings.address = std::move(address); }

  const NodeSettings& settings() const { return context_.settings; }
  Valkey& valkey() const { return context_.valkey; }
  Registry& registry() { return registry_; }
  CellCache::Use cache_use() const { return context_.cache.use(); }

  // Returns the lag of the model that is furthest behind.
  Clock::duration lag() const;

  // Catches up with all models. It is called many times a second.
  absl::Status Follow();

  // Catches up with one model, if it is in the registry as last read.
  absl::Status Refresh(const std::string& name);

  // Runs Follower::Audit on all models.
  void Audit();

  // Renews leases, applies writes, and clears away what is no longer needed. One thread calls it, a
  // few times a second.
  void Maintain();

  // Returns the store for a name, which must be valid but need not have a model.
  std::shared_ptr<ClusterStore> Open(const std::string& name);

  // Returns the address of the model's writer, or an empty string if none is known.
  std::string WriterOf(const std::string& name) const;

 private:
  struct Known {
    std::shared_ptr<ClusterStore> store;
    Clock::time_point opened;
  };

  Known& Add(const std::string& name);  // Needs mutex_.
  std::map<std::string, Known> Copy() const;

  NodeContext context_;
  const ClusterStore::Listener listener_;
  Registry registry_{context_.valkey, context_.options.warn};
  std::mutex follow_mutex_;  // One Follow at a time.
  size_t most_cached_ = 0;   // The cache's recent peak. Only Maintain uses it.

  mutable std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Known> stores_;
  Clock::time_point followed_at_ = Clock::now();
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_NODE_H_
