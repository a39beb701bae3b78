#include "engine/gradient/scaled_tables.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/data/seeded_state.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Reads rows as Remote::ReadRows does. `columns` covers a row's weights or its whole record.
absl::Status ReadFrom(const kvstore::ReadView& view, const kvstore::Table& table,
                      std::span<const kvstore::Id> ids, size_t columns, std::span<float> out,
                      std::span<kvstore::Slot> slots) {
  const std::string& name = table.info().name();
  if (columns == static_cast<size_t>(table.info().spec().width())) {
    ASSIGN_OR_RETURN(const std::vector<uint32_t> absent, view.ReadWeights(name, ids, out));
    std::ranges::fill(slots, 0);
    for (const uint32_t i : absent) slots[i] = kvstore::kNoSlot;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto rows, view.ReadRecords(name, {ids.begin(), ids.end()}));
  std::ranges::copy(rows.records, out.begin());
  std::ranges::copy(rows.slots, slots.begin());
  return absl::OkStatus();
}

}  // namespace

float* ScaledTables::Changed::Find(kvstore::Id id, size_t record_width) {
  while (places.size() < rows.ids.size()) places.emplace(rows.ids[places.size()], places.size());
  const auto found = places.find(id);
  return found == places.end() ? nullptr : &rows.records[found->second * record_width];
}

absl::StatusOr<kvstore::ReadView> ScaledTables::View(double weight) {
  for (const auto& [name, dimensions] : dimensions_.tables) {
    ASSIGN_OR_RETURN(const v1::Table* info, model_.FindTable(name));
    v1::TableSpec spec = info->spec();
    if (spec.has_optimizer())
      spec.mutable_optimizer()->set_rescale_grad(spec.optimizer().rescale_grad() * weight);
    if (live_ != nullptr) spec.set_wd_mult(0);
    const auto table = std::make_shared<kvstore::Table>(name, spec);
    const auto changed = changed_.find(name);
    table->CountElsewhere(info->rows(),
                          changed == changed_.end() ? info->steps() : changed->second.rows.steps);
    described_.PutTable(table);
  }
  // It has no version, so that no cache takes its rows for the model's.
  return kvstore::ReadView(described_, /*version=*/0, 0, {}, shared_from_this());
}

void ScaledTables::Rescale(const Dimensions::Table& table, kvstore::Id id, std::span<float> weights,
                           int power) const {
  const auto multiply = [power](std::span<float> values, double unit) {
    const auto factor = static_cast<float>(power > 0 ? unit : 1 / unit);
    for (float& value : values) value *= factor;
  };
  if (label_unit_ != 1) multiply(weights, std::pow(label_unit_, table.label_power));
  if (const auto bags = quantities_.find(table.bags); bags != quantities_.end()) {
    if (const auto unit = bags->second.find(id); unit != bags->second.end())
      multiply(weights, 1.0 / unit->second);
  }
  for (const auto& [input, first] : table.columns) {
    const auto matrix = quantities_.find(input);
    if (matrix == quantities_.end()) continue;
    for (const auto& [column, unit] : matrix->second)
      multiply(weights.subspan(first + column.value(), 1), 1.0 / unit);
  }
}

absl::Status ScaledTables::ReadRows(const kvstore::Table& table, std::span<const kvstore::Id> ids,
                                    size_t columns, std::span<float> out,
                                    std::span<kvstore::Slot> slots) {
  const std::string& name = table.info().name();
  RETURN_IF_ERROR(ReadFrom(model_, table, ids, columns, out, slots));
  const Dimensions::Table& dimensions = dimensions_.tables.find(name)->second;
  const auto changed = changed_.find(name);
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::span<float> row = out.subspan(i * columns, columns);
    const float* const newer =
        changed == changed_.end() ? nullptr : changed->second.Find(ids[i], table.record_width());
    if (newer != nullptr) {
      std::copy_n(newer, columns, row.begin());
      slots[i] = 0;
    } else if (slots[i] != kvstore::kNoSlot) {
      Rescale(dimensions, ids[i], row.first(table.info().spec().width()), -1);
      if (live_ != nullptr) SeedOptimizerState(*live_, table.info().spec(), row);
    } else if (live_ != nullptr && !dimensions.wider.empty()) {
      // Imported factors often come without biases, which are then 0 and no newer than they.
      ASSIGN_OR_RETURN(const auto factors, model_.ReadRecords(dimensions.wider, {ids[i]}));
      if (factors.slots[0] != kvstore::kNoSlot)
        SeedOptimizerState(*live_, table.info().spec(), row);
    }
  }
  return absl::OkStatus();
}

void ScaledTables::Apply(std::vector<kvstore::RowUpdate> updates) {
  for (kvstore::RowUpdate& update : updates) {
    update.slots.clear();  // They are not the model's.
    Changed& changed = changed_[update.table];
    if (changed.rows.ids.empty()) {
      changed.rows = std::move(update);
      continue;
    }
    changed.rows.steps = update.steps;
    const size_t width = changed.rows.records.size() / changed.rows.ids.size();
    for (size_t i = 0; i < update.ids.size(); ++i) {
      const auto record = std::span(update.records).subspan(i * width, width);
      if (float* const older = changed.Find(update.ids[i], width)) {
        std::ranges::copy(record, older);
      } else {
        changed.rows.ids.push_back(update.ids[i]);
        changed.rows.records.insert(changed.rows.records.end(), record.begin(), record.end());
      }
    }
  }
}

kvstore::RowUpdate ScaledTables::InOwnUnits(kvstore::RowUpdate rows) const {
  const kvstore::Table& table = *described_.tables().at(rows.table);
  const Dimensions::Table& dimensions = dimensions_.tables.at(rows.table);
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    const auto record = std::span(rows.records).subspan(i * table.record_width());
    Rescale(dimensions, rows.ids[i], record.first(table.info().spec().width()), 1);
  }
  return rows;
}

std::vector<kvstore::RowUpdate> ScaledTables::TakeChanges() {
  std::vector<kvstore::RowUpdate> updates;
  for (auto& [name, changed] : std::exchange(changed_, {}))
    updates.push_back(InOwnUnits(std::move(changed.rows)));
  return updates;
}

}  // namespace factord::engine
