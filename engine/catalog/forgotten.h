// What a model has forgotten, so that no restore brings it back. The ids are kept only as salted
// hashes, and only for as long as there is a checkpoint from before.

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

// Orders a model's states even across a delete, after which versions begin again: the time in
// seconds, and then the version.
using Moment = std::pair<int64_t, uint64_t>;

// The name to hold in the catalog from an erasure until its Add, and from Since until the restore
// is published.
inline std::string ForgottenLock(const std::string& model) { return model + "/forgotten"; }

// The lists of one model, which lie beside its named checkpoints.
class Forgotten {
 public:
  Forgotten(const kvstore::DataDirectory& directory, std::string model)
      : directory_(directory), model_(std::move(model)) {}

  // The first moment after the model's present checkpoints, whatever the clock says, or after those
  // that hold a version below `version`.
  absl::StatusOr<Moment> AfterCheckpoints(std::optional<uint64_t> version = {}) const;

  // Remembers an erasure for the checkpoints that are older than `moment`, if there are any.
  absl::Status Add(const Erasure& erasure, Moment moment) const;

  // What a checkpoint holds that has been erased since. It reads the whole file if anything has.
  absl::StatusOr<std::vector<std::shared_ptr<const Erasure>>> Since(
      const kvstore::CheckpointReader& checkpoint) const;

  // Removes the lists that no checkpoint is older than. None may be on its way to its name.
  absl::Status Prune() const;

 private:
  struct List {
    Moment moment;
    kvstore::Path path;
  };

  // Both oldest first.
  absl::StatusOr<std::vector<List>> Lists() const;
  absl::StatusOr<std::vector<Moment>> Checkpoints() const;

  absl::StatusOr<storage::v1::Forgotten> Read(const List& list) const;

  const kvstore::DataDirectory& directory_;
  const std::string model_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_FORGOTTEN_H_
