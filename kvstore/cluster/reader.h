#ifndef FACTORD_KVSTORE_CLUSTER_READER_H_
#define FACTORD_KVSTORE_CLUSTER_READER_H_

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "kvstore/base/id_map.h"
#include "kvstore/cluster/head.h"
#include "kvstore/cluster/link_cells.h"
#include "kvstore/cluster/local_copy.h"
#include "kvstore/table/remote.h"

namespace factord::kvstore::cluster {

using TakeCells = std::function<absl::Status(std::span<const Cell>)>;

// A reader of cells at the version of a local copy, from the cache, the overlay or else the shards.
// The copy must stay at that version meanwhile. A read that cannot be served at it fails, and
// miss() tells what to do before another try.
class Reader final : public Remote {
 public:
  // Why a read failed.
  struct Miss {
    uint64_t generation = 0;    // That of the local copy then.
    bool stale = false;         // Valkey has other cells than the local copy expects.
    std::optional<Mark> stray;  // Unless the model was replaced, a shard that has them.
    std::optional<ResidentPart::Key> resident;  // Or else, it needs this part.
  };

  // `head` is null for a copy that is being staged, whose places no other node knows.
  Reader(NodeContext& node, const LocalCopy& local_copy, const Head* head, bool may_block = true)
      : node_(node), local_copy_(local_copy), head_(head), may_block_(may_block) {}

  // Lets a read that cannot be tried again load a missing resident part at once, by calling `load`.
  void LoadResidentsBy(std::function<absl::Status(const ResidentPart::Key&)> load) {
    load_ = std::move(load);
  }

  const Miss& miss() const { return miss_; }

  // Visits the cells of `ids`, in any order.
  absl::Status ReadCells(const Part& part, std::span<const Id> ids, VisitCell visit);

  // Returns the root and the pages of each source in a part of links.
  absl::StatusOr<std::vector<LinkCells>> ReadLinkCells(const Part& part,
                                                       std::span<const Id> sources);

  // Passes `take` at least the cells of the first `shards`, and caches none of them.
  absl::Status ScanCells(const Part& part, size_t shards, const TakeCells& take);

  absl::Status ReadRows(const Table& table, std::span<const Id> ids, size_t columns,
                        std::span<float> out, std::span<Slot> slots) override;
  absl::StatusOr<TableIds> FindExpired(const Table& table, int64_t oldest_kept,
                                       uint64_t& cursor) override;
  absl::StatusOr<const PairTable*> LinksOf(LinkSet set, std::span<const Id> sources,
                                           std::span<const Id> targets) override;
  absl::StatusOr<std::vector<std::string_view>> ReadEventPages(std::span<const Id> ids) override;
  absl::StatusOr<const Table*> BorrowTable(const std::string& name, bool sample) override;
  absl::StatusOr<const BlobTable*> BorrowBlobs() override;
  absl::StatusOr<const PairTable*> BorrowPopularity() override;
  Sizes sizes() const override;
  void Foresee(std::function<std::vector<TableIds>()> rows) override;

 private:
  // Visits the cells that this node has, and returns the positions of the others.
  std::vector<uint32_t> FindHere(uint64_t place, std::span<const Id> ids, VisitCell visit) const;
  // Reads the cells of `ids` at `positions` from the shards, and caches them.
  absl::Status ReadMisses(const Part& part, std::span<const Id> ids,
                          std::span<const uint32_t> positions, VisitCell visit);
  absl::Status FetchForeseen();
  absl::StatusOr<Shards::Fetched> Fetch(std::span<const Shards::Key> keys);
  absl::Status CheckMarks(std::span<const Mark> marks);
  absl::Status CheckGeneration();
  absl::StatusOr<ResidentPart*> Borrow(const ResidentPart::Key& key);

  NodeContext& node_;
  const LocalCopy& local_copy_;
  const Head* const head_;
  const bool may_block_;
  std::function<absl::Status(const ResidentPart::Key&)> load_;
  Miss miss_;

  std::function<std::vector<TableIds>()> foresee_;
  std::map<uint64_t, IdMap<std::string_view>> foreseen_;  // By place.
  std::vector<Answer> foreseen_answers_;                  // They own those cells.

  // The results borrow from these.
  std::list<PairTable> links_;
  std::list<Cells> scanned_;
  std::list<std::string> event_pages_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_READER_H_
