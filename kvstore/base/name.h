#ifndef FACTORD_KVSTORE_BASE_NAME_H_
#define FACTORD_KVSTORE_BASE_NAME_H_

#include <absl/status/status.h>

#include <string_view>

namespace factord::kvstore {

// Names of models, tables and checkpoints match [A-Za-z0-9][A-Za-z0-9_.-]{0,63},
// which makes them safe as file names and metric labels. `field` is for the error.
absl::Status CheckName(std::string_view field, std::string_view name);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_NAME_H_
