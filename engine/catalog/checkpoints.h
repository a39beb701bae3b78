// Saving, listing, sending and deleting checkpoints. These functions wait for the disk.

#ifndef FACTORD_ENGINE_CATALOG_CHECKPOINTS_H_
#define FACTORD_ENGINE_CATALOG_CHECKPOINTS_H_

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>

#include "engine/catalog/catalog.h"
#include "factord/v1/checkpoint_service.pb.h"

namespace factord::engine {

// The name of the checkpoint in which a requested Fit saves the model that it replaces.
inline constexpr const char* kBeforeFit = "before-fit";

// Creates the directory of a model's named checkpoints, durably, and returns its path.
absl::StatusOr<kvstore::Path> MakeCheckpointDirectory(const kvstore::DataDirectory& directory,
                                                      const std::string& model);

// Saves the checkpoint before-fit, replacing any earlier one.
absl::Status SaveBeforeFit(Catalog& catalog, LiveModel& model);

// Deletes the checkpoint before-fit, unless it holds `kept_version` or a later version.
absl::Status DeleteBeforeFit(Catalog& catalog, const std::string& model,
                             std::optional<uint64_t> kept_version = {});

// Removes the model's lists of forgotten ids that no checkpoint needs. If that fails, or a
// checkpoint is being saved, the next call removes them.
void PruneForgotten(const Catalog& catalog, const std::string& model);

// Saves the model as it is when the call starts. Reads and writes go on meanwhile.
absl::StatusOr<v1::Checkpoint> SaveCheckpoint(Catalog& catalog, const std::string& model,
                                              const std::string& name,
                                              const kvstore::RequestKey& key = {});

// Opens a named checkpoint. If it is missing, the error lists those that exist.
absl::StatusOr<std::unique_ptr<kvstore::File>> OpenCheckpoint(const Catalog& catalog,
                                                              const std::string& model,
                                                              const std::string& name);

// Describes a checkpoint. If it cannot be read, the description holds the error.
v1::Checkpoint DescribeCheckpoint(const Catalog& catalog, const std::string& model,
                                  const std::string& name);

// An open checkpoint file that is known to be complete. Holding it blocks nothing.
struct Export {
  std::string model;
  v1::Checkpoint checkpoint;
  std::unique_ptr<kvstore::File> file;
};

// Opens the checkpoint `name`, or a snapshot of the live model if `name` is empty. `model` may be
// an alias.
absl::StatusOr<Export> ExportCheckpoint(const Catalog& catalog, const std::string& model,
                                        const std::string& name);

absl::Status DeleteCheckpoint(Catalog& catalog, const std::string& model, const std::string& name,
                              const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_CHECKPOINTS_H_
