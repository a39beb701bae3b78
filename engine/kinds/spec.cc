#include "engine/kinds/spec.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "engine/graph/placement.h"
#include "kvstore/base/bounds.h"
#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using google::protobuf::util::MessageDifferencer;
using kvstore::CheckBetween;
using kvstore::CheckEnum;

constexpr int kMaxFactors = 1024;
constexpr int kMaxBuckets = 64;
constexpr int kMaxEpochs = 10000;
constexpr int kMaxBatchSize = 65536;

constexpr int kMaxNegatives = 100;

// AdaGrad's steps shrink as a row is seen more often, and never outgrow the rate.
// The large epsilon keeps a rare id's first steps in proportion to its error.
// The values were chosen on validation splits of public sets of film ratings and of plays.
v1::Optimizer DefaultOptimizer(const v1::ModelSpec& spec) {
  const v1::Kind kind = spec.kind();
  v1::Optimizer optimizer;
  if (spec.solver() == v1::SOLVER_ALS) {  // Only Push uses it, which is no reason to keep state.
    optimizer.mutable_sgd();
    return optimizer;
  }
  if (spec.task() == v1::TASK_RANK) {  // Its errors are smaller, and its batches larger.
    const bool mf = kind == v1::KIND_MF;
    optimizer.mutable_adagrad()->set_epsilon(mf ? 1e-7 : 1e-8);
    optimizer.set_learning_rate(mf ? 0.05 : 0.03);
    optimizer.set_weight_decay(mf ? 0.05 : 0.01);
    return optimizer;
  }
  optimizer.mutable_adagrad()->set_epsilon(1e-3);
  optimizer.set_learning_rate(kind == v1::KIND_MF || kind == v1::KIND_FM ? 0.2 : 0.05);
  optimizer.set_weight_decay(0.005);
  return optimizer;
}

bool SamplesNegatives(const v1::ModelSpec& spec) {
  return spec.task() == v1::TASK_RANK && spec.solver() == v1::SOLVER_GRADIENT;
}

bool HasDefaultOptimizer(const v1::ModelSpec& resolved) {
  const auto standard = kvstore::ResolveOptimizer(DefaultOptimizer(resolved));
  return standard.ok() && MessageDifferencer::Equals(resolved.optimizer(), *standard);
}

bool GivesOptimizer(const v1::ModelSpec& spec) { return spec.optimizer().ByteSizeLong() > 0; }

// A spec of format 1 has no step. If its optimizer is the default, that stays open until a Fit.
void FillStep(v1::ModelSpec& spec) {
  if (spec.step() != v1::STEP_UNSPECIFIED || HasDefaultOptimizer(spec)) return;
  spec.set_step(GivesOptimizer(spec) ? v1::STEP_PER_BATCH : v1::STEP_PER_EVENT);
}

void FillGraphDefaults(v1::ModelSpec& spec) {
  if (spec.task() == v1::TASK_UNSPECIFIED) {
    spec.set_task(IsDotProduct(spec) ? v1::TASK_RANK : v1::TASK_RATE);
  }
  if (spec.solver() == v1::SOLVER_UNSPECIFIED) {
    const bool als = spec.kind() == v1::KIND_MF && !spec.has_optimizer() &&
                     spec.step() == v1::STEP_UNSPECIFIED && spec.frozen().tables().empty();
    spec.set_solver(als ? v1::SOLVER_ALS : v1::SOLVER_GRADIENT);
  }
  if (spec.solver() == v1::SOLVER_ALS && !spec.has_refit_growth()) spec.set_refit_growth(0.2);
  if (spec.solver() == v1::SOLVER_GRADIENT) FillStep(spec);
  if (SamplesNegatives(spec) && !spec.has_negatives()) spec.set_negatives(4);
  if (!spec.has_factors() && !spec.has_graph())
    spec.set_factors(spec.kind() == v1::KIND_FM ? 16 : 64);
  if (spec.loss() == v1::LOSS_UNSPECIFIED) spec.set_loss(v1::LOSS_SQUARED);
  if (spec.precision() == v1::PRECISION_UNSPECIFIED) spec.set_precision(v1::PRECISION_FLOAT32);
  if (!spec.has_keep_history()) spec.set_keep_history(true);
  if (!spec.has_epochs()) spec.set_epochs(0);
  if (!spec.has_batch_size()) spec.set_batch_size(256);
  if (!spec.placement().has_replicas())
    spec.mutable_placement()->set_replicas(DefaultReplicas(spec.placement()));
  if (spec.optimizer().algorithm_case() == v1::Optimizer::ALGORITHM_NOT_SET) {
    *spec.mutable_optimizer() = kvstore::PatchOptimizer(DefaultOptimizer(spec), spec.optimizer());
  }
}

absl::Status CheckGraphFields(const v1::ModelSpec& spec) {
  RETURN_IF_ERROR(CheckEnum("loss", *v1::Loss_descriptor(), spec.loss()));
  if (!HasGraph(spec) && spec.has_placement()) {
    return InvalidArgument("the spec has a placement but nothing to place; give a kind or a graph");
  }
  if (!HasGraph(spec) && (spec.has_loss() || spec.has_frozen())) {
    return InvalidArgument("loss and frozen do nothing for plain tables; give a kind or a graph");
  }
  RETURN_IF_ERROR(CheckEnum("precision", *v1::Precision_descriptor(), spec.precision()));
  if (!HasGraph(spec) && spec.has_precision()) {
    return InvalidArgument("plain tables have a precision each; give it when you create one");
  }
  if (!spec.buckets().empty() && !spec.has_graph()) {
    return InvalidArgument("buckets share the tables of a default graph; give one in graph");
  }
  const bool other_loss = spec.loss() != v1::LOSS_UNSPECIFIED && spec.loss() != v1::LOSS_SQUARED;
  if (other_loss && IsDotProduct(spec)) {
    return InvalidArgument("loss is {}, which only fm and graphs of your own take",
                           v1::Loss_Name(spec.loss()));
  }
  return CheckBetween("the number of buckets", spec.buckets_size(), 0, kMaxBuckets);
}

absl::Status CheckFields(const v1::ModelSpec& spec) {
  RETURN_IF_ERROR(CheckEnum("kind", *v1::Kind_descriptor(), spec.kind()));
  RETURN_IF_ERROR(CheckEnum("task", *v1::Task_descriptor(), spec.task()));
  RETURN_IF_ERROR(CheckEnum("solver", *v1::Solver_descriptor(), spec.solver()));
  RETURN_IF_ERROR(CheckEnum("durability", *v1::Durability_descriptor(), spec.durability()));
  if (spec.has_graph() && (spec.kind() != v1::KIND_UNSPECIFIED || spec.has_factors())) {
    return InvalidArgument("the spec has a graph of its own, so leave out kind and factors");
  }
  RETURN_IF_ERROR(CheckGraphFields(spec));
  if (spec.has_factors()) RETURN_IF_ERROR(CheckBetween("factors", spec.factors(), 1, kMaxFactors));
  if (spec.has_batch_size()) {
    RETURN_IF_ERROR(CheckBetween("batch_size", spec.batch_size(), 1, kMaxBatchSize));
  }
  return CheckBetween("epochs", spec.epochs(), 0, kMaxEpochs);
}

absl::Status CheckAls(const v1::Als& als, v1::Task task) {
  if (task == v1::TASK_RANK ? als.has_noise()
                            : als.has_unseen_weight() || als.has_strength_weight()) {
    return InvalidArgument(
        "noise is for the task rate, and unseen_weight and strength_weight for the task rank");
  }
  if (als.has_regularization()) {
    RETURN_IF_ERROR(
        CheckBetween("regularization", als.regularization(), kLeastAlsSetting, kMostAlsSetting));
  }
  if (als.has_unseen_weight()) {
    RETURN_IF_ERROR(
        CheckBetween("unseen_weight", als.unseen_weight(), kLeastAlsSetting, kMostAlsSetting));
  }
  RETURN_IF_ERROR(CheckBetween("strength_weight", als.strength_weight(), 0, kMostStrengthWeight));
  return als.noise() == 0 ? absl::OkStatus()
                          : CheckBetween("noise", als.noise(), kLeastAlsSetting, kMostAlsSetting);
}

// Whether the kind, the task, the solver and their settings go together.
absl::Status CheckLearning(const v1::ModelSpec& spec) {
  if (HasGraph(spec) && spec.task() == v1::TASK_RANK && !IsDotProduct(spec)) {
    return InvalidArgument(
        "the task rank is for mf and neural_mf; other graphs predict their labels, as the task "
        "rate, and can then rank candidates");
  }
  RETURN_IF_ERROR(CheckEnum("step", *v1::Step_descriptor(), spec.step()));
  if (spec.step() != v1::STEP_UNSPECIFIED && (!HasGraph(spec) || spec.solver() == v1::SOLVER_ALS))
    return InvalidArgument("step is for the gradient solver; leave it out");
  if (spec.has_negatives()) {
    if (!SamplesNegatives(spec)) {
      return InvalidArgument(
          "negatives is for the task rank with the gradient solver; leave it out");
    }
    RETURN_IF_ERROR(CheckBetween("negatives", spec.negatives(), 1, kMaxNegatives));
  }
  if (spec.solver() != v1::SOLVER_ALS) {
    if (spec.als().ByteSizeLong() == 0 && !spec.has_refit_growth()) return absl::OkStatus();
    return InvalidArgument("als and refit_growth are for the solver als; leave them out");
  }
  if (spec.kind() != v1::KIND_MF) {
    return InvalidArgument("the solver als is for the kind mf; use the solver gradient");
  }
  if (!spec.frozen().tables().empty()) {
    return InvalidArgument("the solver als cannot leave tables frozen; use the solver gradient");
  }
  RETURN_IF_ERROR(CheckBetween("refit_growth", spec.refit_growth(), 0, 1000));
  return Within("als", CheckAls(spec.als(), spec.task()));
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
  const bool new_kind = HasGraph(patch) && patch.kind() != spec.kind();
  const bool new_solver = new_kind || (patch.has_solver() && patch.solver() != spec.solver());
  const bool new_task = (new_kind && !(IsDotProduct(patch) && IsDotProduct(spec))) ||
                        (patch.has_task() && patch.task() != spec.task());
  if ((new_solver || new_task) && HasGraph(spec) && HasDefaultOptimizer(spec)) {
    spec.clear_optimizer();
    spec.clear_step();
  }
  if (new_solver && HasGraph(spec)) {
    spec.clear_solver();
    spec.clear_refit_growth();
    spec.clear_step();
  }
  if (new_task && HasGraph(spec)) spec.clear_task();
  if (new_solver || new_task) {
    spec.clear_als();
    spec.clear_negatives();
  }
  if (new_kind) {
    spec.clear_loss();
    spec.clear_buckets();
    spec.clear_frozen();
    spec.clear_feature_columns();
  }
}

}  // namespace

bool IsDotProduct(const v1::ModelSpec& spec) {
  return spec.kind() == v1::KIND_MF || spec.kind() == v1::KIND_NEURAL_MF;
}

bool HasGraph(const v1::ModelSpec& spec) {
  return spec.kind() != v1::KIND_UNSPECIFIED || spec.has_graph();
}

bool IsFrozen(const v1::ModelSpec& spec, const std::string& table) {
  return std::ranges::count(spec.frozen().tables(), table) > 0;
}

absl::StatusOr<v1::ModelSpec> ResolveSpec(v1::ModelSpec spec) {
  RETURN_IF_ERROR(CheckFields(spec));
  spec.set_seed(spec.seed());
  if (HasGraph(spec)) FillGraphDefaults(spec);
  RETURN_IF_ERROR(CheckLearning(spec));
  if (spec.has_sync()) RETURN_IF_ERROR(Within("sync", ResolveSync(*spec.mutable_sync())));
  if (spec.has_optimizer()) {
    ASSIGN_OR_RETURN(*spec.mutable_optimizer(), kvstore::ResolveOptimizer(spec.optimizer()));
  }
  return spec;
}

absl::StatusOr<v1::ModelSpec> PatchSpec(v1::ModelSpec resolved, const v1::ModelSpec& patch) {
  v1::ModelSpec spec = std::move(resolved);
  ClearOutdated(spec, patch);
  if (HasGraph(patch)) {
    spec.clear_kind();
    spec.clear_graph();
  }
  if (patch.has_graph()) spec.clear_factors();
  if (patch.has_placement()) spec.clear_placement();
  if (patch.has_frozen()) spec.clear_frozen();
  if (patch.has_als()) spec.clear_als();
  if (patch.has_feature_columns()) spec.clear_feature_columns();

  v1::ModelSpec rest = patch;
  if (rest.kind() == v1::KIND_UNSPECIFIED) rest.clear_kind();
  if (GivesOptimizer(patch)) KeepToBatchSteps(spec);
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

void KeepToBatchSteps(v1::ModelSpec& spec) {
  if (spec.solver() == v1::SOLVER_GRADIENT && HasGraph(spec) && HasDefaultOptimizer(spec))
    spec.set_step(v1::STEP_PER_BATCH);
}

bool SameGraph(const v1::ModelSpec& a, const v1::ModelSpec& b) {
  return a.kind() == b.kind() && a.factors() == b.factors() && a.loss() == b.loss() &&
         a.task() == b.task() && a.solver() == b.solver() &&
         MessageDifferencer::Equals(a.graph(), b.graph());
}

absl::StatusOr<v1::ModelSpec> ParseSettings(const std::string& settings) {
  v1::ModelSpec spec;
  if (!spec.ParseFromString(settings)) return DataLoss("the model's spec is malformed");
  return spec;
}

}  // namespace factord::engine
