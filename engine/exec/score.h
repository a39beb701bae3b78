// A graph's scores for a batch of examples.

#ifndef FACTORD_ENGINE_EXEC_SCORE_H_
#define FACTORD_ENGINE_EXEC_SCORE_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <vector>

#include "engine/exec/buckets.h"
#include "engine/graph/inputs.h"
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

// Runs a graph forwards, on the first replica alone, so that one question always gets one answer.
// The inputs must have been checked. It gives up the view as soon as the rows are read.
absl::StatusOr<Scores> ScoreByExecutor(const BoundGraph& bound, kvstore::ReadView view,
                                       const Inputs& inputs, size_t examples);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_SCORE_H_
