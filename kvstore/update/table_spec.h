// The checks and defaults of a table's settings.

#ifndef FACTORD_KVSTORE_UPDATE_TABLE_SPEC_H_
#define FACTORD_KVSTORE_UPDATE_TABLE_SPEC_H_

#include <absl/status/statusor.h>

#include <cstdint>

#include "factord/v1/table.pb.h"

namespace factord::kvstore {

inline constexpr int kMaxWidth = 65536;

// Checks a spec and fills in every default. Only resolved specs are stored, so
// a later change of a default leaves existing tables alone.
absl::StatusOr<v1::TableSpec> ResolveTableSpec(v1::TableSpec spec, uint64_t default_seed = 0);

// Returns `resolved` with the fields that are present in `patch` changed, except the width, the
// precision and the initializer.
absl::StatusOr<v1::TableSpec> PatchTableSpec(v1::TableSpec resolved, const v1::TableSpec& patch);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_TABLE_SPEC_H_
