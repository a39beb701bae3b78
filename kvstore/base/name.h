// The rule for the names that users choose.

#ifndef FACTORD_KVSTORE_BASE_NAME_H_
#define FACTORD_KVSTORE_BASE_NAME_H_

#include <absl/status/status.h>

#include <string>
#include <string_view>
#include <vector>

namespace factord::kvstore {

// Checks that the name of a model, table or checkpoint matches [A-Za-z0-9][A-Za-z0-9_.-]{0,63},
// which makes it safe as a file name and a metric label. The error names `field`.
absl::Status CheckName(std::string_view field, std::string_view name);

// What a model is called, which its backup records.
struct ModelNames {
  std::string model;
  std::vector<std::string> aliases;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_NAME_H_
