#include "engine/exec/score.h"

#include <utility>

#include "engine/exec/executor.h"
#include "engine/graph/loss.h"
#include "status/errors.h"

namespace factord::engine {

absl::StatusOr<Scores> ScoreByExecutor(const BoundGraph& bound, kvstore::ReadView view,
                                       const Inputs& inputs, size_t examples) {
  RETURN_IF_ERROR(CheckValueCopies(bound.graph, bound.plan, examples));
  const uint64_t version = view.version();
  const Wanted nothing;
  // The temporary takes the view's lock with it.
  ASSIGN_OR_RETURN(Executor executor, Executor::Read(bound, 0, kvstore::ReadView(std::move(view)),
                                                     inputs, {0, examples}, nothing));
  RETURN_IF_ERROR(Executor::Forward({&executor, 1}));
  OutputToScores(bound.graph, executor.output());
  return Scores{std::move(executor.output()), std::move(executor.known()), version};
}

}  // namespace factord::engine
