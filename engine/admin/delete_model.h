// Deleting a model, together with its Fit and its checkpoints.

#ifndef FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_
#define FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_

#include <absl/status/status.h>

#include <string>

#include "engine/catalog/catalog.h"
#include "engine/fit/jobs.h"

namespace factord::engine {

// Removes a model and cancels its Fit. With `purge`, it also removes the named checkpoints. Returns
// NOT_FOUND only if there was nothing to remove or cancel.
absl::Status DeleteModel(Catalog& catalog, Jobs& jobs, const std::string& name, bool purge,
                         const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_
