// The optimizer steps that turn gradients into new rows.

#ifndef FACTORD_KVSTORE_UPDATE_PUSH_H_
#define FACTORD_KVSTORE_UPDATE_PUSH_H_

#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "kvstore/optim/kernels.h"
#include "kvstore/table/read_view.h"
#include "kvstore/update/merge.h"

namespace factord::kvstore {

// Returns the next step of each of `tables`, when one write takes them all.
std::vector<Step> NextSteps(const ReadView& view, std::span<const v1::Table* const> tables);

// Returns a batch that takes one step on each table that `gradients` has rows for. A table with no
// optimizer stores the rows as they are.
absl::StatusOr<WriteBatch> PrepareSteps(const ReadView& view, Gradients gradients);

// Calls MergeEntries and then PrepareSteps.
absl::StatusOr<WriteBatch> PreparePush(const ReadView& view, std::vector<Entry> entries,
                                       Rejections& rejections);

// Returns ABORTED unless the view Continues the version that the gradients were computed from.
absl::Status CheckBaseVersion(const ReadView& view, uint64_t base_version);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_UPDATE_PUSH_H_
