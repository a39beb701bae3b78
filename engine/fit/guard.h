// The checks that keep a bad Fit from replacing a good model.

#ifndef FACTORD_ENGINE_FIT_GUARD_H_
#define FACTORD_ENGINE_FIT_GUARD_H_

#include "engine/data/statistics.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// Says whether the model's lead over the baseline is beyond noise: two standard errors or more.
bool BeatsBaseline(const v1::Validation& result);

// Returns FAILED_PRECONDITION if the old model's last Fit beat its baseline and the new one did
// not.
absl::Status CheckResult(const Statistics& old, const Statistics& fitted);

// Returns FAILED_PRECONDITION if the fitted model lacks most of the items that the store has.
absl::Status CheckItemsKept(kvstore::Store& store, const v1::ModelSpec& old_spec,
                            const v1::ModelSpec& spec, const kvstore::Contents& fitted);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_GUARD_H_
