// What a Fit needs to know of the rows of the model that it replaces.

#ifndef FACTORD_ENGINE_FIT_OLD_ROWS_H_
#define FACTORD_ENGINE_FIT_OLD_ROWS_H_

#include <functional>
#include <string>
#include <vector>

#include "engine/learner/learner.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// Keeps a Fit from undoing DeleteRows and expiry. A user or an item that appears only in the
// history is still trained on, but gets a row only if it has one now, and that row keeps its age.
class OldRows {
 public:
  OldRows() = default;

  // `sent` holds the pairs that the Fit was sent, before the history is added to them.
  explicit OldRows(const kvstore::PairTable& sent);

  // Applies that rule to `fitted`. `pairs` is the table `sent`, after the history was added.
  absl::Status CarryOver(kvstore::Store& store, const v1::ModelSpec& old_spec,
                         const v1::ModelSpec& spec, const kvstore::PairTable& pairs,
                         kvstore::Contents& fitted) const;

 private:
  // By slot.
  std::vector<bool> sent_users_;
  std::vector<bool> sent_items_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_OLD_ROWS_H_
