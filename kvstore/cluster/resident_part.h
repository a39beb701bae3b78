#ifndef FACTORD_KVSTORE_CLUSTER_RESIDENT_PART_H_
#define FACTORD_KVSTORE_CLUSTER_RESIDENT_PART_H_

#include <memory>
#include <string>
#include <tuple>

#include "kvstore/base/memory.h"
#include "kvstore/cluster/shards.h"

namespace factord::kvstore::cluster {

// A part that a node keeps in memory in full, in the form that the embedded store has it.
//
// Const methods may run together.
class ResidentPart {
 public:
  enum class Form {
    kAll,
    kWeights,  // Of a table, without the optimizer's state.
    kSample,   // The same, of only so many shards that it is small.
  };

  struct Key {
    std::string part;
    Form form = Form::kAll;

    bool operator<(const Key& other) const {
      return std::tie(part, form) < std::tie(other.part, other.form);
    }
  };

  ResidentPart(Key key, const Part& part, MemoryBudget& memory);

  const Key& key() const { return key_; }
  size_t shards() const { return shards_; }
  size_t bytes() const { return charge_.bytes(); }

  // Returns the number of its rows, links or blobs.
  size_t count() const {
    return table_ == nullptr ? links_.size() + blobs_.size() : table_->info().rows();
  }

  // Returns false once a table's settings have changed so that it must be loaded again.
  bool Matches(const Part& part) const;

  // Overwrites or removes these cells. The memory is charged, whatever the limit. Links are only
  // added, so cells of links that it may have already need ClearLinks first.
  void Apply(const Part& part, std::span<const Cell> cells);
  void ClearLinks(std::span<const Cell> cells);

  // Only the one that matches the part is filled. The counts part is links with no sources.
  const std::shared_ptr<Table>& table() const { return table_; }
  PairTable& links() { return links_; }
  BlobTable& blobs() { return blobs_; }

 private:
  v1::TableSpec SpecFor(const Part& part) const;
  void ApplyRows(Part part, std::span<const Cell> cells);

  const Key key_;
  size_t shards_ = kShards;
  MemoryCharge charge_;
  std::shared_ptr<Table> table_;
  PairTable links_;
  BlobTable blobs_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_RESIDENT_PART_H_
