#include "engine/kinds/blend/family.h"

#include "engine/data/events.h"
#include "engine/kinds/als/family.h"
#include "engine/kinds/blend/learner.h"
#include "engine/kinds/blend/towers.h"
#include "engine/kinds/blend/trend.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

class BlendFamily final : public AlsFamily {
 public:
  bool Claims(const v1::ModelSpec& spec) const override { return spec.kind() == v1::KIND_BLEND; }

  absl::Status Resolve(v1::ModelSpec& spec) const override {
    const auto only_mf = [](std::string_view what) {
      return InvalidArgument("a blend cannot {}; for that, fit with --kind mf", what);
    };
    if (spec.task() != v1::TASK_RANK) return only_mf("rate");
    if (spec.solver() == v1::SOLVER_GRADIENT) return only_mf("take gradient steps");
    if (!spec.frozen().tables().empty()) return only_mf("leave tables frozen");
    if (!spec.keep_history()) return only_mf("do without its history");
    v1::Blend& blend = *spec.mutable_blend();
    if (blend.goal().size() > kMaxEventTypeBytes)
      return InvalidArgument("goal has {} bytes; the limit is {}", blend.goal().size(),
                             kMaxEventTypeBytes);
    if (blend.goal().empty()) blend.clear_goal();
    if (!blend.has_refit_seconds()) blend.set_refit_seconds(24 * 3600);
    if (!blend.has_tower_steps()) blend.set_tower_steps(10000);
    return AlsFamily::Resolve(spec);
  }

  absl::Status RefuseStraySettings(const Family& owner, const v1::ModelSpec& spec) const override {
    if (&owner == this || !spec.has_blend()) return absl::OkStatus();
    return InvalidArgument(
        "goal, refit_seconds and tower_steps are for the kind blend; leave them out");
  }

  void ClearOutdated(SpecChange change, v1::ModelSpec& resolved) const override {
    if (change.kind) resolved.clear_blend();
    AlsFamily::ClearOutdated(change, resolved);
  }

  std::optional<v1::Kind> KindInstead(const v1::ModelSpec& patch) const override {
    const bool drops_history = patch.has_keep_history() && !patch.keep_history();
    if (patch.task() == v1::TASK_RATE || patch.solver() == v1::SOLVER_GRADIENT || drops_history)
      return v1::KIND_MF;
    return std::nullopt;
  }

  v1::RowForm RowFormOf(const v1::ModelSpec& resolved) const override {
    v1::RowForm form = AlsFamily::RowFormOf(resolved);
    form.set_uses_events(true);
    return form;
  }

  bool learns_details() const override { return true; }

  std::vector<IdTable> DerivedTables(const v1::ModelSpec& resolved) const override {
    std::vector<IdTable> tables = TablesOfTowers(resolved.factors());
    tables.insert(tables.begin(), {.name = kItemTrend, .input = kItems, .width = Trend::kWidth});
    return tables;
  }

  // Without its events, what is left of a blend is its taste.
  void AdaptToImport(v1::ModelSpec& spec) const override {
    spec.set_kind(v1::KIND_MF);
    spec.clear_blend();
  }

 private:
  std::unique_ptr<Learner> MakeLearner(BoundSpec bound) const override {
    return std::make_unique<BlendLearner>(std::move(bound));
  }
};

}  // namespace

std::unique_ptr<const Family> MakeBlendFamily() { return std::make_unique<BlendFamily>(); }

}  // namespace factord::engine
