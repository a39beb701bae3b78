#ifndef FACTORD_ENGINE_ADMIN_FORGET_H_
#define FACTORD_ENGINE_ADMIN_FORGET_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/model/erasure.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {

// Erases from the model, any Fit of it and any later restore, and deletes the checkpoint
// before-fit. It then reads the named checkpoints for what was erased. It waits for the write and
// for the disk.
absl::StatusOr<v1::ForgetResponse> Forget(Catalog& catalog, const std::string& model,
                                          const std::shared_ptr<const Erasure>& erasure,
                                          const kvstore::RequestKey& key = {});

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_ADMIN_FORGET_H_
