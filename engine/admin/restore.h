// From a checkpoint or an assembly to a live model. All of it is loaded and checked aside, and only
// then is it published and the model's Fit cancelled. These functions wait for the disk,
// and return the model's new version.

#ifndef FACTORD_ENGINE_ADMIN_RESTORE_H_
#define FACTORD_ENGINE_ADMIN_RESTORE_H_

#include <absl/status/statusor.h>

#include "engine/admin/assembly.h"
#include "engine/catalog/catalog.h"
#include "engine/fit/jobs.h"
#include "factord/v1/checkpoint_service.pb.h"

namespace factord::engine {

absl::StatusOr<uint64_t> RestoreCheckpoint(Catalog& catalog, Jobs& jobs,
                                           const v1::RestoreCheckpointRequest& request,
                                           const kvstore::RequestKey& key = {});

// Refuses by its first bytes a file that is no checkpoint, or whose loading would take more than
// all memory.
absl::Status CheckImport(const Catalog& catalog, const kvstore::File& file);

// Nothing in `file` is trusted.
absl::StatusOr<uint64_t> ImportCheckpoint(Catalog& catalog, Jobs& jobs,
                                          const v1::UploadHeader& header, const kvstore::File& file,
                                          const kvstore::RequestKey& key = {});

absl::StatusOr<uint64_t> ImportAssembly(Catalog& catalog, Jobs& jobs,
                                        const v1::UploadHeader& header, Assembly assembly,
                                        const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ADMIN_RESTORE_H_
