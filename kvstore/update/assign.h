// Assign, which overwrites rows without an optimizer step.

#ifndef FACTORD_KVSTORE_UPDATE_ASSIGN_H_
#define FACTORD_KVSTORE_UPDATE_ASSIGN_H_

#include <absl/status/statusor.h>

#include <span>

#include "kvstore/table/read_view.h"
#include "kvstore/table/rows.h"

namespace factord::kvstore {

// Returns a batch that sets rows and clears their optimizer state. If an id repeats, its last row
// counts.
absl::StatusOr<WriteBatch> PrepareAssign(const ReadView& view, std::span<const TableRows> entries);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_ASSIGN_H_
