// The record of what a model has forgotten, so that no restore brings it back. The ids are kept
// only as salted hashes, and only for as long as there is a checkpoint from before.

#ifndef FACTORD_ENGINE_CATALOG_FORGOTTEN_H_
#define FACTORD_ENGINE_CATALOG_FORGOTTEN_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/model/erasure.h"
#include "kvstore/file/checkpoint.h"
#include "kvstore/file/data_directory.h"

namespace factord::engine {

// A time in seconds, and then a version. It orders a model's states even across a delete, after
// which versions begin again.
using Moment = std::pair<int64_t, uint64_t>;

// Returns the name to lock in the catalog from an erasure until its Add, and from Since until the
// restore is published.
inline std::string ForgottenLock(const std::string& model) { return model + "/forgotten"; }

// One model's lists of forgotten ids, which are stored beside its named checkpoints.
class Forgotten {
 public:
  Forgotten(const kvstore::DataDirectory& directory, std::string model)
      : directory_(directory), model_(std::move(model)) {}

  // Returns the first moment after the model's existing checkpoints, whatever the clock says. With
  // `version`, only checkpoints of lower versions count.
  absl::StatusOr<Moment> AfterCheckpoints(std::optional<uint64_t> version = {}) const;

  // Remembers an erasure for the checkpoints that are older than `moment`, if there are any.
  absl::Status Add(const Erasure& erasure, Moment moment) const;

  // Returns the erasures of ids that the checkpoint holds and that were forgotten after it. It
  // reads the whole file if anything was forgotten since.
  absl::StatusOr<std::vector<std::shared_ptr<const Erasure>>> Since(
      const kvstore::CheckpointReader& checkpoint) const;

  // Removes the lists that no checkpoint is older than. No checkpoint may be being saved meanwhile.
  absl::Status Prune() const;

 private:
  struct List {
    Moment moment;
    kvstore::Path path;
  };

  // Both return the oldest first.
  absl::StatusOr<std::vector<List>> Lists() const;
  absl::StatusOr<std::vector<Moment>> Checkpoints() const;

  absl::StatusOr<storage::v1::Forgotten> Read(const List& list) const;

  const kvstore::DataDirectory& directory_;
  const std::string model_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_FORGOTTEN_H_
