#include "engine/kinds/spec.h"

#include <utility>

#include "engine/graph/placement.h"
#include "engine/kinds/registry.h"
#include "kvstore/base/bounds.h"
#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::CheckBetween;
using kvstore::CheckEnum;

constexpr int kMaxFactors = 1024;
constexpr int kMaxBuckets = 64;
constexpr int kMaxEpochs = 10000;
constexpr int kMaxBatchSize = 65536;

absl::Status CheckFields(const v1::ModelSpec& spec) {
  RETURN_IF_ERROR(CheckEnum("task", *v1::Task_descriptor(), spec.task()));
  RETURN_IF_ERROR(CheckEnum("solver", *v1::Solver_descriptor(), spec.solver()));
  RETURN_IF_ERROR(CheckEnum("durability", *v1::Durability_descriptor(), spec.durability()));
  RETURN_IF_ERROR(CheckEnum("loss", *v1::Loss_descriptor(), spec.loss()));
  RETURN_IF_ERROR(CheckEnum("precision", *v1::Precision_descriptor(), spec.precision()));
  RETURN_IF_ERROR(CheckEnum("step", *v1::Step_descriptor(), spec.step()));
  if (spec.has_graph() && (spec.kind() != v1::KIND_UNSPECIFIED || spec.has_factors())) {
    return InvalidArgument("the spec has a graph of its own, so leave out kind and factors");
  }
  if (!spec.buckets().empty() && !spec.has_graph()) {
    return InvalidArgument("buckets share the tables of a default graph; give one in graph");
  }
  RETURN_IF_ERROR(CheckBetween("the number of buckets", spec.buckets_size(), 0, kMaxBuckets));
  if (spec.has_factors()) RETURN_IF_ERROR(CheckBetween("factors", spec.factors(), 1, kMaxFactors));
  if (spec.has_batch_size()) {
    RETURN_IF_ERROR(CheckBetween("batch_size", spec.batch_size(), 1, kMaxBatchSize));
  }
  return CheckBetween("epochs", spec.epochs(), 0, kMaxEpochs);
}

void FillGraphDefaults(const Family& family, v1::ModelSpec& spec) {
  if (spec.task() == v1::TASK_UNSPECIFIED)
    spec.set_task(family.can_rank() ? v1::TASK_RANK : v1::TASK_RATE);
  if (spec.loss() == v1::LOSS_UNSPECIFIED) spec.set_loss(family.DefaultLoss(spec));
  if (spec.precision() == v1::PRECISION_UNSPECIFIED) spec.set_precision(v1::PRECISION_FLOAT32);
  if (!spec.has_keep_history()) spec.set_keep_history(true);
  if (!spec.has_epochs()) spec.set_epochs(0);
  if (!spec.has_batch_size()) spec.set_batch_size(family.default_batch_size());
  if (!spec.placement().has_replicas())
    spec.mutable_placement()->set_replicas(DefaultReplicas(spec.placement()));
}

absl::Status CheckSchema(const Family& family, const v1::ModelSpec& spec) {
  if (!spec.has_schema()) return absl::OkStatus();
  if (spec.schema().label().empty())
    return InvalidArgument("the model takes a table; name the column to predict, with --label");
  if (family.builds_on_columns() || (spec.has_graph() && spec.schema().columns().empty()))
    return absl::OkStatus();
  if (spec.has_graph())
    return InvalidArgument("a graph's inputs say what its columns are, so give them no types");
  return InvalidArgument(
      "this kind takes no table; for --label give --kind dcn, or else name the label with "
      "--columns USER,ITEM,LABEL");
}

absl::Status ResolveSync(v1::Sync& sync) {
  constexpr int kMaxWorkers = 1024;
  constexpr double kLongestTimeout = 86400;
  sync.set_workers(sync.workers());
  sync.set_min_workers(sync.min_workers());
  if (!sync.has_timeout_seconds()) sync.set_timeout_seconds(60);
  if (!sync.has_max_misses()) sync.set_max_misses(3);
  RETURN_IF_ERROR(CheckBetween("workers", sync.workers(), 0, kMaxWorkers));
  RETURN_IF_ERROR(CheckBetween("min_workers", sync.min_workers(), 0,
                               sync.workers() == 0 ? kMaxWorkers : sync.workers()));
  return CheckBetween("timeout_seconds", sync.timeout_seconds(), 0.001, kLongestTimeout);
}

// Clears what belongs to a kind, a task or a solver that the patch does away with.
void ClearOutdated(v1::ModelSpec& spec, const v1::ModelSpec& patch) {
  const Family& family = FamilyOf(spec);
  const bool new_kind = HasGraph(patch) && patch.kind() != spec.kind();
  const bool keeps_als = new_kind && spec.solver() == v1::SOLVER_ALS &&
                         ResolveSpec(patch).value_or(v1::ModelSpec()).solver() == v1::SOLVER_ALS;
  const SpecChange change = {
      .kind = new_kind,
      .solver = (new_kind && !keeps_als) || (patch.has_solver() && patch.solver() != spec.solver()),
      .task = (new_kind && !(family.can_rank() && FamilyOf(patch).can_rank())) ||
              (patch.has_task() && patch.task() != spec.task()),
      .loss = patch.has_loss() && patch.loss() != spec.loss()};
  family.ClearOutdated(change, spec);
  if (HasGraph(spec) && (change.solver || change.task || change.loss) &&
      family.HasDefaultOptimizer(spec))
    spec.clear_optimizer();
  if (HasGraph(spec) && (change.solver || change.task)) {
    if (family.can_rank()) spec.clear_loss();
    if (change.solver) spec.clear_solver();
    if (change.task) spec.clear_task();
  }
  if (new_kind) {
    spec.clear_loss();
    if (spec.batch_size() == family.default_batch_size()) spec.clear_batch_size();
    spec.clear_buckets();
    spec.clear_frozen();
    spec.clear_feature_columns();
    if (!family.builds_on_columns() || !FamilyOf(patch).builds_on_columns()) spec.clear_schema();
  }
}

}  // namespace

absl::StatusOr<v1::ModelSpec> ResolveSpec(v1::ModelSpec spec) {
  RETURN_IF_ERROR(CheckFields(spec));
  const Family& family = FamilyOf(spec);
  spec.set_seed(spec.seed());
  if (HasGraph(spec)) FillGraphDefaults(family, spec);
  RETURN_IF_ERROR(family.Resolve(spec));
  if (HasGraph(spec) && spec.task() == v1::TASK_RANK && !family.can_rank()) {
    return InvalidArgument(
        "this kind cannot take the task rank; it predicts its labels, as the task rate, and can "
        "then rank candidates");
  }
  if (spec.loss() == v1::LOSS_SAMPLED_SOFTMAX && family.DefaultLoss(spec) != spec.loss())
    return InvalidArgument(
        "LOSS_SAMPLED_SOFTMAX is for the task rank with the gradient solver; leave it out");
  RETURN_IF_ERROR(CheckSchema(family, spec));
  RETURN_IF_ERROR(CheckNoStraySettings(family, spec));
  if (HasGraph(spec) && spec.optimizer().algorithm_case() == v1::Optimizer::ALGORITHM_NOT_SET)
    *spec.mutable_optimizer() =
        kvstore::PatchOptimizer(family.DefaultOptimizer(spec), spec.optimizer());
  if (spec.has_sync()) RETURN_IF_ERROR(Within("sync", ResolveSync(*spec.mutable_sync())));
  if (spec.has_optimizer()) {
    ASSIGN_OR_RETURN(*spec.mutable_optimizer(), kvstore::ResolveOptimizer(spec.optimizer()));
  }
  return spec;
}

absl::StatusOr<v1::ModelSpec> PatchSpec(v1::ModelSpec resolved, const v1::ModelSpec& patch) {
  v1::ModelSpec spec = std::move(resolved);
  ClearOutdated(spec, patch);
  if (patch.optimizer().ByteSizeLong() > 0) FamilyOf(spec).NoteOwnOptimizer(spec);
  if (HasGraph(patch)) {
    spec.clear_kind();
    spec.clear_graph();
  }
  if (patch.has_graph()) spec.clear_factors();
  if (patch.has_placement()) spec.clear_placement();
  if (patch.has_frozen()) spec.clear_frozen();
  if (patch.has_als()) spec.clear_als();
  if (patch.has_feature_columns() || patch.has_schema()) spec.clear_feature_columns();
  if (patch.has_schema()) spec.clear_schema();
  if (patch.has_dcn()) spec.clear_dcn();

  v1::ModelSpec rest = patch;
  if (rest.kind() == v1::KIND_UNSPECIFIED) rest.clear_kind();
  if (rest.has_optimizer()) {
    *spec.mutable_optimizer() = kvstore::PatchOptimizer(spec.optimizer(), rest.optimizer());
    rest.clear_optimizer();
  }
  rest.clear_buckets();
  for (const auto& [key, graph] : patch.buckets()) {
    spec.mutable_buckets()->erase(key);
    if (!graph.nodes().empty()) (*spec.mutable_buckets())[key] = graph;
  }
  spec.MergeFrom(rest);
  return ResolveSpec(std::move(spec));
}

v1::ModelSpec WithFactorsOf(std::span<const v1::Table* const> tables, v1::ModelSpec spec) {
  if (spec.kind() == v1::KIND_UNSPECIFIED || spec.has_factors()) return spec;
  for (const v1::Table* table : tables) {
    if (table->name() != FamilyOf(spec).factors_table()) continue;
    if (table->spec().has_width()) spec.set_factors(table->spec().width());
  }
  return spec;
}

}  // namespace factord::engine
