// The checks and repairs of `factord doctor`, for a data directory that no server is using.

#ifndef FACTORD_KVSTORE_EMBEDDED_DOCTOR_H_
#define FACTORD_KVSTORE_EMBEDDED_DOCTOR_H_

#include <absl/status/statusor.h>

#include <functional>
#include <string>

#include "kvstore/file/data_directory.h"

namespace factord::kvstore {

struct Finding {
  std::string subject;  // Such as `model films`.
  bool intact = true;
  std::string text;  // What it holds, or what is wrong and what can be done.
};

// Reads every byte of every model and checkpoint, one at a time, and changes none.
absl::Status Examine(const DataDirectory& directory,
                     const std::function<void(const Finding&)>& report);

// Cuts a model's damaged log just before the damage, and reports what is lost. The log's bytes stay
// until the next automatic checkpoint.
absl::StatusOr<Finding> CutLog(const DataDirectory& directory, const std::string& model);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_EMBEDDED_DOCTOR_H_
