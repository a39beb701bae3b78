// What a Fit needs to know of the rows of the model that it replaces.

#ifndef FACTORD_ENGINE_FIT_OLD_ROWS_H_
#define FACTORD_ENGINE_FIT_OLD_ROWS_H_

#include <functional>
#include <string>
#include <vector>

#include "engine/learner/learner.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// Visits the rows of some tables, while writes go on.
absl::Status ScanTables(kvstore::Store& store, const std::vector<std::string>& tables,
                        const std::function<absl::Status(const kvstore::RowUpdate&)>& visit);

// Keeps a Fit from undoing DeleteRows and expiry. A user or an item that only the history names
// still teaches the other side, but gets a row only if it has one now, and that row is no younger.
class OldRows {
 public:
  OldRows() = default;

  // From the pairs that the Fit was sent, before the history joins them.
  explicit OldRows(const kvstore::PairTable& sent);

  // `pairs` are those same links, with the history.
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
