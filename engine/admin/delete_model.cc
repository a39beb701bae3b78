#include "engine/admin/delete_model.h"

#include "engine/catalog/checkpoints.h"
#include "status/errors.h"

namespace factord::engine {

absl::Status DeleteModel(Catalog& catalog, Jobs& jobs, const std::string& name, bool purge,
                         const kvstore::RequestKey& key) {
  const NameLocks::Lock lock = catalog.Lock(name);
  ASSIGN_OR_RETURN(const bool is_repeat, catalog.FindDelete(name, key));
  if (is_repeat) return absl::OkStatus();
  ASSIGN_OR_RETURN(const kvstore::Path checkpoints, catalog.directory().CheckpointDirectory(name));
  ASSIGN_OR_RETURN(const bool has_checkpoints, catalog.directory().files().Exists(checkpoints));
  absl::Status found = catalog.Find(name).status();
  if (!absl::IsNotFound(found)) RETURN_IF_ERROR(found);

  const bool cancelled = jobs.CancelFitOf(name);
  if (purge && has_checkpoints) {
    // Only the last step remembers the request, so that sending it again finishes it.
    if (!found.ok()) return catalog.RemovePath(checkpoints, key);
    RETURN_IF_ERROR(catalog.RemovePath(checkpoints, {}));
  }
  if (found.ok()) {
    RETURN_IF_ERROR(DeleteBeforeFit(catalog, name));
    RETURN_IF_ERROR(catalog.Remove(lock, key));
    PruneForgotten(catalog, name);
    return absl::OkStatus();
  }
  if (!cancelled) return found;
  catalog.RecordDelete(key);
  return absl::OkStatus();
}

}  // namespace factord::engine
