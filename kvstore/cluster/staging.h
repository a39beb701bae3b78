#ifndef FACTORD_KVSTORE_CLUSTER_STAGING_H_
#define FACTORD_KVSTORE_CLUSTER_STAGING_H_

#include <absl/status/status.h>

#include <memory>
#include <set>

#include "kvstore/cluster/reader.h"

namespace factord::kvstore::cluster {

// A model that is being built in new places, where no other node looks until it is committed.
class Staging {
 public:
  Staging(NodeContext& node, const Head& head, Lease lease)
      : node_(node), head_(head), lease_(std::move(lease)) {}

  // Removes the places, since a later writer may have swept them before they were complete.
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  // Stops the destructor from removing the places. Call it before trying to commit.
  void Keep() { places_.clear(); }

  const LocalCopy& local_copy() const { return local_copy_; }

  // Returns a view that also shows what is applied later.
  ReadView View() const { return ReadView(local_copy_.metadata(), 0, 0, {}, reader_); }

  absl::Status Apply(const WriteBatch& batch);

  // Copies in all of `contents`. Nothing may have been staged before.
  absl::Status Add(const Contents& contents);
  // Gives the shards the cells that have been held back to be merged.
  absl::Status Flush();

 private:
  NodeContext& node_;
  const Head& head_;
  const Lease lease_;
  LocalCopy local_copy_{node_};
  const std::shared_ptr<Reader> reader_ = std::make_shared<Reader>(node_, local_copy_, nullptr);
  std::set<uint64_t> places_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_STAGING_H_
