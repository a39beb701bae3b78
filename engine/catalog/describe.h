// The description of a model that the API returns.

#ifndef FACTORD_ENGINE_CATALOG_DESCRIBE_H_
#define FACTORD_ENGINE_CATALOG_DESCRIBE_H_

#include <absl/status/statusor.h>

#include "engine/catalog/catalog.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// Describes the model at one version. If it cannot be read, it describes as much as is known.
absl::StatusOr<v1::Model> Describe(const Catalog& catalog, const LiveModel& model,
                                   bool with_plans = true);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_DESCRIBE_H_
