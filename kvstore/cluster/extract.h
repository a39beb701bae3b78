#ifndef FACTORD_KVSTORE_CLUSTER_EXTRACT_H_
#define FACTORD_KVSTORE_CLUSTER_EXTRACT_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/cluster/follower.h"
#include "kvstore/file/record.h"

namespace factord::kvstore::cluster {

// Parts of a model as they were at one version. They wait in a nameless file of this node, so a
// slow reader holds up nothing.
class Extract final : public RowStream {
 public:
  // Names the parts. It is called again with the version that they will have.
  using Choose =
      std::function<absl::StatusOr<std::vector<std::string>>(const State&, const ReadView&)>;

  static absl::StatusOr<std::shared_ptr<Extract>> Take(NodeContext& node, Follower& follower,
                                                       const Choose& choose);

  const State& state() const { return state_; }

  // Nothing at the end, or DATA_LOSS if cells were missing. The batch lasts until the next call.
  absl::StatusOr<std::optional<WriteBatch>> NextBatch();

  absl::StatusOr<bool> Next(const std::function<void(const RowUpdate&)>& take) override;

 private:
  absl::Status Spool(NodeContext& node, Follower& follower, const Choose& choose);

  absl::Status CheckCounts();

  // False at the end.
  absl::StatusOr<bool> Refill();

  State state_;
  std::map<uint64_t, std::string> names_;  // By place.
  std::unique_ptr<File> spool_;
  std::optional<RecordReader> reader_;
  std::shared_ptr<Changes> changes_;
  std::deque<uint64_t> changed_places_;  // Whose changes are still to come, after the spool.

  std::map<uint64_t, uint64_t> counts_;  // Of what has been handed out, by place.
  Cells source_;
  bool from_spool_ = true;
  int next_ = 0;  // In source_.
  Cells batch_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_EXTRACT_H_
