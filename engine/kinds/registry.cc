#include "engine/kinds/registry.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "engine/kinds/als/family.h"
#include "engine/kinds/blend/family.h"
#include "engine/kinds/custom/family.h"
#include "engine/kinds/dcn/family.h"
#include "engine/kinds/fm/family.h"
#include "engine/kinds/mf/family.h"
#include "engine/kinds/neural_mf/family.h"
#include "engine/kinds/tables/family.h"
#include "engine/kinds/two_tower/family.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Returns the registered families. The list is never destroyed, since threads may outlive main.
std::deque<std::shared_ptr<const Family>>& Families() {
  static auto& families = *new std::deque<std::shared_ptr<const Family>>{
      MakeTablesFamily(),   MakeBlendFamily(), MakeAlsFamily(), MakeMfFamily(),
      MakeNeuralMfFamily(), MakeFmFamily(),    MakeDcnFamily(), MakeTwoTowerFamily(),
      MakeCustomFamily(),  // It claims whatever is left.
  };
  return families;
}

}  // namespace

const Family& FamilyOf(const v1::ModelSpec& spec) {
  return **std::ranges::find_if(Families(),
                                [&](const auto& family) { return family->Claims(spec); });
}

void RegisterFamily(std::unique_ptr<const Family> family) {
  Families().emplace_front(std::move(family));
}

absl::Status CheckNoStraySettings(const Family& owner, const v1::ModelSpec& spec) {
  for (const auto& family : Families()) RETURN_IF_ERROR(family->RefuseStraySettings(owner, spec));
  return absl::OkStatus();
}

v1::Kind DefaultKind(const v1::ModelSpec& asked, bool features) {
  if (asked.has_schema()) return v1::KIND_DCN;
  if (features) return v1::KIND_FM;
  const bool chooses_solver = asked.solver() != v1::SOLVER_UNSPECIFIED || asked.has_optimizer() ||
                              asked.has_frozen() || asked.step() != v1::STEP_UNSPECIFIED ||
                              asked.has_negatives() || asked.loss() == v1::LOSS_SAMPLED_SOFTMAX;
  const bool has_history = !asked.has_keep_history() || asked.keep_history();
  return asked.task() != v1::TASK_RATE && has_history && !chooses_solver ? v1::KIND_BLEND
                                                                         : v1::KIND_MF;
}

v1::ModelSpec RecognizeKind(const TableShapes& tables) {
  for (const auto& family : Families()) {
    if (std::optional<v1::ModelSpec> spec = family->Recognize(tables)) return *std::move(spec);
  }
  return {};
}

absl::StatusOr<std::shared_ptr<const Learner>> Bind(const v1::ModelSpec& resolved) {
  ASSIGN_OR_RETURN(auto learner, BindStored(resolved));
  if (learner->buckets() == nullptr) return learner;
  RETURN_IF_ERROR(learner->buckets()->placement().status());
  RETURN_IF_ERROR(learner->FindGraph().status());
  return learner;
}

absl::StatusOr<std::shared_ptr<const Learner>> BindStored(const v1::ModelSpec& resolved) {
  return FamilyOf(resolved).Bind(resolved);
}

std::vector<IdTable> ColumnTablesOf(const v1::ModelSpec& spec, const std::string& column) {
  return ColumnTablesIn(FamilyOf(spec).GraphOf(spec), spec, column);
}

std::vector<IdTable> IdTablesOf(const v1::ModelSpec& spec, std::string_view side) {
  const Family& family = FamilyOf(spec);
  std::vector<IdTable> tables = IdTablesIn(family.GraphOf(spec), spec, side);
  std::ranges::copy_if(family.DerivedTables(spec), std::back_inserter(tables),
                       [&](const IdTable& table) { return table.input == side; });
  return tables;
}

}  // namespace factord::engine
