#ifndef FACTORD_ENGINE_EXEC_SCORE_H_
#define FACTORD_ENGINE_EXEC_SCORE_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <vector>

#include "engine/graph/inputs.h"
#include "engine/learner/learner.h"
#include "kvstore/base/floats.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// The most floats in one answer, which keeps a reply under 64 MiB.
inline constexpr size_t kMaxReplyFloats = 15'000'000;

struct Scores {
  kvstore::Floats values;   // One row of the graph's output an example.
  std::vector<bool> known;  // By example: whether the model knows all its ids.
  uint64_t version = 0;
};

// Scores every example at the view's version. An unknown id counts as a row of
// zeros. The view is given up as soon as the rows are read.
absl::StatusOr<Scores> Score(const Binding& binding, kvstore::ReadView view, const Inputs& inputs);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_SCORE_H_
