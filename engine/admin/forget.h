// Forget: erasing users, items or pairs from a model for good.

#ifndef FACTORD_ENGINE_ADMIN_FORGET_H_
#define FACTORD_ENGINE_ADMIN_FORGET_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/model/erasure.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Applies the erasure to the model of that name or alias, to any running Fit of it and to any later
// restore, and deletes the checkpoint before-fit. It then searches the named checkpoints for the
// erased ids. It blocks until the write is on the disk.
absl::StatusOr<v1::ForgetResponse> Forget(Catalog& catalog, const std::string& name,
                                          const std::shared_ptr<const Erasure>& erasure,
                                          const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ADMIN_FORGET_H_
