#ifndef FACTORD_KVSTORE_CLUSTER_SPOOLED_SNAPSHOT_H_
#define FACTORD_KVSTORE_CLUSTER_SPOOLED_SNAPSHOT_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/cluster/follower.h"
#include "kvstore/file/record.h"

namespace factord::kvstore::cluster {

// A snapshot of some parts of a model at one version. It is spooled to an unlinked local file, so a
// slow reader holds up nothing.
class SpooledSnapshot final : public RowStream {
 public:
  // A callback that names the parts to copy. It is called again at the version of the snapshot.
  using Choose =
      std::function<absl::StatusOr<std::vector<std::string>>(const State&, const ReadView&)>;

  static absl::StatusOr<std::shared_ptr<SpooledSnapshot>> Take(NodeContext& node,
                                                               Follower& follower,
                                                               const Choose& choose);

  const State& state() const { return state_; }

  // Returns the next batch, which lasts until the next call, or nothing at the end. It returns
  // DATA_LOSS if cells were missing.
  absl::StatusOr<std::optional<WriteBatch>> NextBatch();

  absl::StatusOr<bool> Next(const std::function<void(const RowUpdate&)>& take) override;

 private:
  absl::Status Spool(NodeContext& node, Follower& follower, const Choose& choose);

  absl::Status CheckCounts();

  // Reads more cells into source_, or returns false at the end.
  absl::StatusOr<bool> Refill();

  State state_;
  std::map<uint64_t, std::string> names_;  // By place.
  std::unique_ptr<File> spool_;
  std::optional<RecordReader> reader_;
  std::shared_ptr<Changes> changes_;
  std::deque<uint64_t> changed_places_;  // Their changes come after the spool.

  std::map<uint64_t, uint64_t> counts_;  // How much has been returned, by place.
  Cells spooled_;                        // The last that were read from the spool.
  uint64_t place_ = 0;                   // Of the cells below.
  std::vector<Cell> source_;             // They borrow from spooled_ or changes_.
  size_t next_ = 0;                      // In source_.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_SPOOLED_SNAPSHOT_H_
