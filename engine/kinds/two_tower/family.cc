#include "engine/kinds/two_tower/family.h"

#include "engine/kinds/two_tower/graph.h"
#include "engine/kinds/two_tower/learner.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

class TwoTowerFamily final : public Family {
 public:
  bool Claims(const v1::ModelSpec& spec) const override {
    return spec.kind() == v1::KIND_TWO_TOWER;
  }

  absl::Status Resolve(v1::ModelSpec& spec) const override {
    const auto cannot = [](std::string_view what) {
      return InvalidArgument("a two_tower cannot {}; for that, fit with --kind neural_mf", what);
    };
    if (spec.task() != v1::TASK_RANK) return cannot("rate");
    if (spec.loss() != v1::LOSS_SAMPLED_SOFTMAX)
      return cannot("take another loss than the sampled softmax");
    if (!spec.frozen().tables().empty()) return cannot("leave tables frozen");
    if (!spec.keep_history()) return cannot("do without its history");
    if (spec.has_negatives() || spec.step() != v1::STEP_UNSPECIFIED)
      return cannot("take negatives or step");
    if (!spec.has_factors()) spec.set_factors(64);
    if (spec.solver() == v1::SOLVER_UNSPECIFIED) spec.set_solver(v1::SOLVER_GRADIENT);
    return absl::OkStatus();
  }

  v1::Loss DefaultLoss(const v1::ModelSpec& /*spec*/) const override {
    return v1::LOSS_SAMPLED_SOFTMAX;
  }
  v1::Optimizer DefaultOptimizer(const v1::ModelSpec& /*spec*/) const override {
    return TowerOptimizer();
  }
  int default_batch_size() const override { return kTowerBatchSize; }
  bool can_rank() const override { return true; }
  bool makes_its_inputs() const override { return true; }
  bool learns_details() const override { return true; }

  v1::RowForm RowFormOf(const v1::ModelSpec& resolved) const override {
    v1::RowForm form = Family::RowFormOf(resolved);
    form.set_uses_events(true);
    return form;
  }

  v1::Graph GraphOf(const v1::ModelSpec& resolved) const override {
    return KeptTowers(resolved.factors()).graph;
  }

  std::vector<IdTable> DerivedTables(const v1::ModelSpec& resolved) const override {
    return {{.name = kTermTower, .width = resolved.factors()}};
  }

  std::string_view factors_table() const override { return kItemTower; }

 private:
  Groups DefaultGroups() const override { return TowerGroups(); }

  std::unique_ptr<Learner> MakeLearner(BoundSpec bound) const override {
    return std::make_unique<TwoTowerLearner>(std::move(bound));
  }
};

}  // namespace

std::unique_ptr<const Family> MakeTwoTowerFamily() { return std::make_unique<TwoTowerFamily>(); }

}  // namespace factord::engine
