#ifndef FACTORD_KVSTORE_CLUSTER_READER_H_
#define FACTORD_KVSTORE_CLUSTER_READER_H_

#include <functional>
#include <list>
#include <optional>

#include "kvstore/cluster/head.h"
#include "kvstore/cluster/mirror.h"
#include "kvstore/table/remote.h"

namespace factord::kvstore::cluster {

// Reads cells at a mirror's version, from the cache or else from Valkey. The mirror must stay at
// that version meanwhile. Where a read cannot be done so, it fails and says what would help.
class Reader final : public Remote {
 public:
  struct Lack {
    bool news = false;        // Valkey has cells that are newer than the mirror.
    uint64_t version = 0;     // The highest of theirs, if that is known.
    uint64_t generation = 0;  // In which they were met.
    std::optional<Whole::Key> whole;
  };

  // With no `head`, nobody else knows the mirror's places.
  Reader(NodeContext& node, const Mirror& mirror, const Head* head, bool may_block = true)
      : node_(node), mirror_(mirror), head_(head), may_block_(may_block) {}

  // For a read that cannot be tried again. `load` adds a whole to the mirror.
  void LoadWholesBy(std::function<absl::Status(const Whole::Key&)> load) {
    load_ = std::move(load);
  }

  const Lack& lack() const { return lack_; }

  // In any order.
  absl::Status ReadCells(const Part& part, std::span<const Id> ids, VisitCell visit);

  // Nothing of it is cached.
  absl::Status ScanCells(const Part& part, size_t shards, const Shards::Take& take);

  absl::Status ReadRows(const Table& table, std::span<const Id> ids, size_t columns,
                        std::span<float> out, std::span<Slot> slots) override;
  absl::StatusOr<TableIds> FindExpired(const Table& table, int64_t oldest_kept,
                                       uint64_t& cursor) override;
  absl::StatusOr<const PairTable*> LinksOf(LinkSet set, std::span<const Id> sources,
                                           std::span<const Id> targets) override;
  absl::StatusOr<const Table*> BorrowTable(const std::string& name, bool sample) override;
  absl::StatusOr<const BlobTable*> BorrowBlobs() override;
  absl::StatusOr<const PairTable*> BorrowPopularity() override;
  Sizes sizes() const override;

 private:
  absl::Status Fetch(const Part& part, std::span<const Id> ids, VisitCell visit);
  absl::Status CheckVersion(uint64_t newest);
  absl::Status CheckGeneration();
  absl::StatusOr<Whole*> Borrow(const Whole::Key& key);

  NodeContext& node_;
  const Mirror& mirror_;
  const Head* const head_;
  const bool may_block_;
  std::function<absl::Status(const Whole::Key&)> load_;
  Lack lack_;

  // What the results borrow from.
  std::list<PairTable> links_;
  std::list<Cells> scanned_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_READER_H_
