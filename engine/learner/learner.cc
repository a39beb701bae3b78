#include "engine/learner/learner.h"

#include <algorithm>
#include <utility>

#include "engine/data/labels.h"
#include "engine/exec/feed.h"
#include "kvstore/optim/kernels.h"
#include "kvstore/update/table_spec.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {

absl::StatusOr<const BoundGraph*> Learner::FindGraph(const std::string& bucket) const {
  if (buckets() != nullptr) return buckets()->Bind(bucket);
  return FailedPrecondition(
      "the model has only plain tables; use Pull and Push, or create it with a kind or a graph");
}

absl::StatusOr<const Graph*> Learner::FindRequestGraph(const std::string& bucket) const {
  ASSIGN_OR_RETURN(const BoundGraph* bound, FindGraph(bucket));
  return bucket.empty() ? &graph() : &bound->graph;
}

absl::StatusOr<std::optional<Inputs>> Learner::Encode(const Inputs& inputs, bool labelled) const {
  if (!encoder_.IsFor(inputs)) return std::nullopt;
  ASSIGN_OR_RETURN(const Graph* asked, FindRequestGraph(inputs.bucket()));
  if (row_form().takes_columns()) return encoder_.Encode(*asked, inputs, labelled);
  return InvalidArgument(
      "the input {} has raw values, and the model takes no table but {}; fit one with --label",
      Quoted(inputs.columns().front().name()), QuotedKeys(asked->inputs));
}

bool Learner::Owns(const std::string& table) const {
  return graph().parameters.contains(table) ||
         std::ranges::count(bound_.derived_tables, table, &IdTable::name) > 0;
}

absl::StatusOr<kvstore::WriteBatch> Learner::FirstWrite() const {
  kvstore::WriteBatch batch{.settings = spec().SerializeAsString()};
  for (const auto& [name, parameter] : graph().parameters) {
    v1::TableSpec table;
    table.set_width(static_cast<int>(parameter.width));
    *table.mutable_initializer() = parameter.initializer;
    *table.mutable_optimizer() = spec().optimizer();
    // Biases would save nothing, and dense layers next to nothing.
    if (parameter.rows == 0 && parameter.width > 1) table.set_precision(spec().precision());
    if (!parameter.decays) table.set_wd_mult(0);
    AdjustTable(parameter, table);
    ASSIGN_OR_RETURN(table, Within("table " + Quoted(name),
                                   kvstore::ResolveTableSpec(std::move(table), spec().seed())));
    batch.tables.push_back({name, std::move(table)});
  }
  for (const IdTable& derived : bound_.derived_tables) {
    if (derived.optional) continue;
    v1::TableSpec table;
    table.set_width(derived.width);
    ASSIGN_OR_RETURN(table, kvstore::ResolveTableSpec(std::move(table), spec().seed()));
    batch.tables.push_back({derived.name, std::move(table)});
  }
  return batch;
}

absl::Status Learner::CheckTables(const kvstore::ReadView& view) const {
  const auto check = [&](const std::string& name, size_t width) {
    const absl::StatusOr<const v1::Table*> table = view.FindTable(name);
    if (table.ok() && static_cast<size_t>((*table)->spec().width()) == width)
      return absl::OkStatus();
    return DataLoss("there is no table {} of width {}, which the model's graph needs", Quoted(name),
                    width);
  };
  for (const auto& [name, parameter] : graph().parameters)
    RETURN_IF_ERROR(check(name, parameter.width));
  for (const IdTable& table : bound_.derived_tables) {
    if (!table.optional || view.FindTable(table.name).ok())
      RETURN_IF_ERROR(check(table.name, table.width));
  }
  return absl::OkStatus();
}

absl::StatusOr<Scores> Learner::Score(kvstore::ReadView view, const Inputs& inputs) const {
  ASSIGN_OR_RETURN(const BoundGraph* bound, FindGraph(inputs.bucket()));
  ASSIGN_OR_RETURN(const size_t examples, inputs.CheckForScoring(bound->graph));
  if (examples == 0) return Scores{.version = view.version()};
  const size_t width = bound->graph.output_width();
  if (examples * width > kMaxReplyFloats) {
    return ResourceExhausted("the reply would hold {} scores, and the limit is {}; split the batch",
                             examples * width, kMaxReplyFloats);
  }

  const kvstore::Foresight foresight(view, [&] { return RowsToScore(bound->graph, inputs); });
  ASSIGN_OR_RETURN(Scores scores, IsFused(view)
                                      ? ScoreFused(view, inputs, examples)
                                      : ScoreByExecutor(*bound, std::move(view), inputs, examples));
  RETURN_IF_ERROR(CheckNoOverflow(scores));
  return scores;
}

absl::Status Learner::CheckNoOverflow(const Scores& scores) {
  const size_t bad = kvstore::FindNonFinite(scores.values);
  if (bad == scores.values.size()) return absl::OkStatus();
  return FailedPrecondition(
      "the score of example {} overflows, as its weights or inputs are huge; restore a "
      "checkpoint, or Fit again",
      bad / (scores.values.size() / scores.known.size()));
}

absl::StatusOr<Scores> Learner::ScoreFused(const kvstore::ReadView& /*view*/,
                                           const Inputs& /*inputs*/, size_t /*examples*/) const {
  return Internal("the kind has no fused score");
}

absl::StatusOr<float> Learner::CountLabels(const kvstore::ReadView& /*view*/,
                                           std::span<const float> labels, Statistics& statistics,
                                           kvstore::WriteBatch& /*batch*/) const {
  AddToSummary(labels, statistics);
  return 0;
}

bool Learner::RefitIsDue(const Statistics& statistics) const {
  const std::optional<v1::Refits> plan = PlanRefits(statistics);
  if (!plan) return false;
  return (plan->due_at() > 0 && plan->new_pairs() >= plan->due_at()) ||
         (plan->due_time() > 0 && kvstore::Now() >= plan->due_time());
}

}  // namespace factord::engine
