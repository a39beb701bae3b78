#include "engine/learner/family.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

#include "engine/data/spec.h"
#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::engine {

v1::Optimizer Family::DefaultOptimizer(const v1::ModelSpec& /*spec*/) const {
  v1::Optimizer optimizer;
  optimizer.mutable_sgd();
  return optimizer;
}

bool Family::HasDefaultOptimizer(const v1::ModelSpec& resolved) const {
  const auto standard = kvstore::ResolveOptimizer(DefaultOptimizer(resolved));
  return standard.ok() &&
         google::protobuf::util::MessageDifferencer::Equals(resolved.optimizer(), *standard);
}

v1::RowForm Family::RowFormOf(const v1::ModelSpec& resolved) const {
  v1::RowForm form;
  form.set_needs_labels(HasGraph(resolved) && resolved.task() != v1::TASK_RANK);
  form.set_searches_items(can_rank());
  form.set_takes_columns(resolved.has_schema());
  return form;
}

absl::StatusOr<std::shared_ptr<const Learner>> Family::Bind(const v1::ModelSpec& resolved) const {
  if (builds_on_columns() && resolved.has_schema())
    RETURN_IF_ERROR(CheckColumns(resolved.schema()));
  BoundSpec bound{
      .spec = resolved, .row_form = RowFormOf(resolved), .derived_tables = DerivedTables(resolved)};
  if (HasGraph(resolved)) {
    ASSIGN_OR_RETURN(bound.program, Program::Compile(resolved, GraphOf(resolved), DefaultGroups()));
  }
  if (makes_its_inputs()) {
    const InputType ids{InputForm::kIds, static_cast<size_t>(resolved.factors())};
    bound.program.graph.inputs = {{kUsers, ids}, {kItems, ids}};
  }
  return MakeLearner(std::move(bound));
}

bool Family::AreExactly(const TableShapes& tables, std::initializer_list<std::string_view> needed,
                        std::initializer_list<std::string_view> optional) {
  const auto has = [&](std::string_view name) { return tables.contains(name); };
  return std::ranges::all_of(needed, has) &&
         needed.size() + std::ranges::count_if(optional, has) == tables.size();
}

}  // namespace factord::engine
