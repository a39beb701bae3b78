#include "kvstore/update/push.h"

#include <algorithm>

#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::kvstore {
namespace {

// Turns gradients into records of the same width, a block at a time. So a large push passes
// through a core's cache once less.
absl::Status StepInPlace(const ReadView& view, const Step& step, size_t width, RowUpdate& update) {
  constexpr size_t kBlockFloats = size_t{1} << 14;
  const size_t block = std::max<size_t>(kBlockFloats / width, 1);
  for (size_t first = 0; first < update.ids.size(); first += block) {
    const auto ids =
        std::span(update.ids).subspan(first, std::min(block, update.ids.size() - first));
    const auto values = std::span(update.records).subspan(first * width, ids.size() * width);
    ASSIGN_OR_RETURN(RowUpdate part, view.ReadRecords(update.table, {ids.begin(), ids.end()}));
    ApplyStep(step, width, values, part.records);
    std::ranges::copy(part.records, values.begin());
    update.slots.insert(update.slots.end(), part.slots.begin(), part.slots.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<RowUpdate> StepTable(const ReadView& view, const v1::Table& table, const Step& step,
                                    Rows merged) {
  const size_t width = table.spec().width();
  RowUpdate update{table.name(), std::move(merged.ids), std::move(merged.values), table.steps()};
  if (!table.spec().has_optimizer()) return update;
  if (RecordWidth(step.rule, width) == width) {
    RETURN_IF_ERROR(StepInPlace(view, step, width, update));
  } else {
    const Floats gradients = std::move(update.records);
    ASSIGN_OR_RETURN(update, view.ReadRecords(table.name(), std::move(update.ids)));
    ApplyStep(step, width, gradients, update.records);
  }
  ++update.steps;
  return update;
}

}  // namespace

std::vector<Step> NextSteps(const ReadView& view, std::span<const v1::Table* const> tables) {
  uint64_t model_step = 1;
  for (const v1::Table* table : view.Tables()) model_step = std::max(model_step, table->steps());
  for (const v1::Table* table : tables) model_step = std::max(model_step, table->steps() + 1);

  std::vector<Step> steps;
  for (const v1::Table* table : tables) {
    steps.push_back(StepAt(table->spec(), table->steps() + 1, model_step));
  }
  return steps;
}

absl::StatusOr<WriteBatch> PrepareSteps(const ReadView& view, Gradients gradients) {
  std::vector<const v1::Table*> tables;
  for (const auto& [name, rows] : gradients) {
    if (rows.ids.empty()) continue;
    ASSIGN_OR_RETURN(tables.emplace_back(), view.FindTable(name));
  }
  const std::vector<Step> steps = NextSteps(view, tables);
  WriteBatch batch;
  for (size_t i = 0; i < tables.size(); ++i) {
    Rows& rows = gradients[tables[i]->name()];
    ASSIGN_OR_RETURN(batch.rows.emplace_back(),
                     StepTable(view, *tables[i], steps[i], std::move(rows)));
  }
  return batch;
}

absl::StatusOr<WriteBatch> PreparePush(const ReadView& view, std::vector<Entry> entries,
                                       Rejections& rejections) {
  ASSIGN_OR_RETURN(Gradients gradients, MergeEntries(view, std::move(entries), rejections));
  return PrepareSteps(view, std::move(gradients));
}

absl::Status CheckBaseVersion(const ReadView& view, uint64_t base_version) {
  if (view.Continues(base_version)) return absl::OkStatus();
  return Aborted(
      "the gradients are for version {}, and the model has been replaced since; pull again",
      base_version);
}

}  // namespace factord::kvstore
