#ifndef FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_
#define FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_

#include <absl/status/status.h>

#include <string>

#include "engine/catalog/catalog.h"
#include "engine/fit/jobs.h"

namespace factord::engine {

// Removes a model, cancels its Fit and, to `purge`, removes its named checkpoints.
// NOT_FOUND only if there was none of these.
absl::Status DeleteModel(Catalog& catalog, Jobs& jobs, const std::string& name, bool purge,
                         const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ADMIN_DELETE_MODEL_H_
