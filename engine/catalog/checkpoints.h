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

// The checkpoint in which a Fit that was asked for keeps the model before it.
inline constexpr const char* kBeforeFit = "before-fit";

// That of a model's named checkpoints, durably.
absl::StatusOr<kvstore::Path> MakeCheckpointDirectory(const kvstore::DataDirectory& directory,
                                                      const std::string& model);

// Takes the place of an earlier one.
absl::Status SaveBeforeFit(Catalog& catalog, LiveModel& model);

// Unless it holds `kept_version` or a later one.
absl::Status DeleteBeforeFit(Catalog& catalog, const std::string& model,
                             std::optional<uint64_t> kept_version = {});

// Removes the lists of what the model has forgotten that no checkpoint needs. A failure, or a
// checkpoint that is being saved, leaves them to the next call.
void PruneForgotten(const Catalog& catalog, const std::string& model);

// The model as it is at the start. Reads and writes go on meanwhile.
absl::StatusOr<v1::Checkpoint> SaveCheckpoint(Catalog& catalog, const std::string& model,
                                              const std::string& name,
                                              const kvstore::RequestKey& key = {});

// The error lists the checkpoints that exist.
absl::StatusOr<std::unique_ptr<kvstore::File>> OpenCheckpoint(const Catalog& catalog,
                                                              const std::string& model,
                                                              const std::string& name);

// A checkpoint that cannot be read is described by its error.
v1::Checkpoint DescribeCheckpoint(const Catalog& catalog, const std::string& model,
                                  const std::string& name);

// An open file that is known to be whole. Holding it holds up nothing.
struct Export {
  std::string model;
  v1::Checkpoint checkpoint;
  std::unique_ptr<kvstore::File> file;
};

// With no `name`, the model as it is now. `model` may be an alias.
absl::StatusOr<Export> ExportCheckpoint(const Catalog& catalog, const std::string& model,
                                        const std::string& name);

absl::Status DeleteCheckpoint(Catalog& catalog, const std::string& model, const std::string& name,
                              const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_CHECKPOINTS_H_
