#include "engine/exec/score.h"

#include "engine/exec/executor.h"
#include "engine/graph/loss.h"
#include "engine/kinds/mf/fused.h"
#include "kvstore/optim/kernels.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// On the first replica alone, so that one question always gets one answer.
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

}  // namespace

absl::StatusOr<Scores> Score(const Binding& binding, kvstore::ReadView view, const Inputs& inputs) {
  ASSIGN_OR_RETURN(const BoundGraph* bound, FindGraph(binding, inputs.bucket()));
  ASSIGN_OR_RETURN(const size_t examples, inputs.CheckForScoring(bound->graph));
  if (examples == 0) return Scores{.version = view.version()};
  const size_t width = bound->graph.output_width();
  if (examples * width > kMaxReplyFloats) {
    return ResourceExhausted("the reply would hold {} scores, and the limit is {}; split the batch",
                             examples * width, kMaxReplyFloats);
  }

  ASSIGN_OR_RETURN(Scores scores, CanFuse(binding, view)
                                      ? ScoreFused(binding, view, inputs, examples)
                                      : ScoreByExecutor(*bound, std::move(view), inputs, examples));
  if (const size_t bad = kvstore::FindNonFinite(scores.values); bad < scores.values.size()) {
    return FailedPrecondition(
        "the score of example {} overflows, as its weights or inputs are huge; restore a "
        "checkpoint, or Fit again",
        bad / width);
  }
  return scores;
}

}  // namespace factord::engine
