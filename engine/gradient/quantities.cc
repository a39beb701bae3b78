#include "engine/gradient/quantities.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kvstore/base/name.h"
#include "kvstore/update/table_spec.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;

// Quantities whose usual size lies between these are learned as they are.
constexpr float kSmallQuantity = 1.0F / 16;
constexpr float kLargeQuantity = 4;
constexpr float kMaxUnits = 16;  // Beyond it lie the outliers.

float UnitOfLog(double logarithm) {
  return static_cast<float>(std::exp2(std::clamp(std::round(logarithm), -60.0, 120.0)));
}

bool HasUnits(const Graph& graph, const std::string& input) {
  const std::string table = UnitsTable(input);
  return kvstore::CheckName("", table).ok() && !graph.parameters.contains(table);
}

// An input's values, and what each is a quantity of.
struct Quantities {
  Quantities(const Graph& graph, const Inputs& inputs, const std::string& input) {
    const InputType type = graph.inputs.find(input)->second;
    if (type.form == InputForm::kBags) {
      keys = inputs.bags(input).ids;
      values = inputs.bags(input).weights;
      return;
    }
    for (size_t i = 0; i < type.width; ++i) columns.emplace_back(static_cast<int64_t>(i));
    keys = columns;
    values = inputs.values(input);
  }
  Quantities(const Quantities&) = delete;
  Quantities& operator=(const Quantities&) = delete;

  Id KeyAt(size_t i) const { return keys[i % keys.size()]; }

  std::vector<Id> columns;
  std::span<const Id> keys;
  std::span<const float> values;
};

struct Unit {
  float size = 1;
  bool confirmed = true;
};

absl::Status WriteUnits(const std::string& input, bool create, const kvstore::IdMap<Unit>& units,
                        kvstore::WriteBatch& batch) {
  if (units.empty()) return absl::OkStatus();
  if (create) {
    v1::TableSpec spec;
    spec.set_width(2);
    spec.mutable_initializer()->set_constant(1);
    ASSIGN_OR_RETURN(spec, kvstore::ResolveTableSpec(std::move(spec), /*default_seed=*/0));
    batch.tables.push_back({UnitsTable(input), std::move(spec)});
  }
  kvstore::RowUpdate& rows = batch.rows.emplace_back(kvstore::RowUpdate{UnitsTable(input)});
  for (const auto& [key, unit] : units) rows.ids.push_back(key);
  std::sort(rows.ids.begin(), rows.ids.end());
  for (const Id key : rows.ids)
    rows.records.insert(rows.records.end(),
                        {units.at(key).size, units.at(key).confirmed ? 1.0F : 0});
  return absl::OkStatus();
}

absl::StatusOr<kvstore::IdMap<Unit>> ReadUnits(const kvstore::ReadView& view,
                                               const std::string& input, std::span<const Id> keys) {
  std::vector<float> stored(2 * keys.size());
  RETURN_IF_ERROR(view.ReadWeights(UnitsTable(input), keys, stored).status());
  kvstore::IdMap<Unit> units;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const float size = stored[2 * i]; size > 0 && size != 1)
      units[keys[i]] = {size, stored[2 * i + 1] != 0};
  }
  return units;
}

// Says whether no weight has been learned for the quantity.
absl::StatusOr<bool> IsNewQuantity(const Dimensions& dimensions, const kvstore::ReadView& view,
                                   const std::string& input, Id key) {
  for (const auto& [name, table] : dimensions.tables) {
    const bool bags = table.bags == input;
    if (!bags && std::ranges::count(table.columns, input, &Dimensions::Columns::input) == 0)
      continue;
    ASSIGN_OR_RETURN(const kvstore::RowUpdate row, view.ReadRecords(name, {bags ? key : Id(0)}));
    if (row.slots[0] != kvstore::kNoSlot) return false;
  }
  return true;
}

// Changes `units` for a live batch, and returns those that it changed.
absl::StatusOr<kvstore::IdMap<Unit>> AdaptUnits(const Dimensions& dimensions,
                                                const kvstore::ReadView& view,
                                                const std::string& input,
                                                const Quantities& quantities,
                                                kvstore::IdMap<Unit>& units) {
  kvstore::IdMap<Unit> changed;
  for (size_t i = 0; i < quantities.values.size(); ++i) {
    const float size = std::abs(quantities.values[i]);
    if (size == 0 || (size <= kLargeQuantity && units.empty())) continue;
    const Id key = quantities.KeyAt(i);
    const auto found = units.find(key);
    const Unit unit = found == units.end() ? Unit() : found->second;
    bool is_new = false;
    if (found == units.end() && size > kLargeQuantity) {
      ASSIGN_OR_RETURN(is_new, IsNewQuantity(dimensions, view, input, key));
    }
    if (is_new) {
      changed[key] = units[key] = {UnitOfLog(std::log2(size)), /*confirmed=*/false};
    } else if (size > kMaxUnits * unit.size) {
      changed[key] = units[key] = {UnitOfLog(std::log2(unit.size) + 1)};
    } else if (!unit.confirmed) {
      const bool was_wild = unit.size > kMaxUnits * kMaxUnits * size;
      changed[key] =
          units[key] = {was_wild ? UnitOfLog(std::log2(std::max(size, 1.0F))) : unit.size};
    }
  }
  return changed;
}

void Divide(const Quantities& quantities, const kvstore::IdMap<float>& units, float outlier,
            const std::string& input, Inputs& inputs) {
  const auto is_usual = [](float value) { return std::abs(value) <= kMaxUnits; };
  if (units.empty() && std::ranges::all_of(quantities.values, is_usual)) return;
  std::vector<float> scaled(quantities.values.size());
  for (size_t i = 0; i < scaled.size(); ++i) {
    const auto unit = units.find(quantities.KeyAt(i));
    scaled[i] = quantities.values[i] / (unit == units.end() ? 1 : unit->second);
    if (!is_usual(scaled[i])) scaled[i] = std::copysign(outlier, scaled[i]);
  }
  if (quantities.columns.empty()) {
    const Bags& bags = inputs.bags(input);
    inputs.Set(input, Bags{bags.ids, std::move(scaled), bags.offsets});
  } else {
    inputs.Set(input, inputs.Keep(std::move(scaled)));
  }
}

}  // namespace

std::string UnitsTable(const std::string& input) { return "units." + input; }

bool IsUnitsTable(const Graph& graph, const v1::Table& table) {
  const v1::TableSpec& spec = table.spec();
  const auto is_its_name = [&](const auto& input) {
    return UnitsTable(input.first) == table.name();
  };
  return spec.width() == 2 && spec.initializer().constant() == 1 && !spec.has_optimizer() &&
         std::ranges::any_of(graph.inputs, is_its_name);
}

absl::StatusOr<QuantityUnits> ScaleQuantities(const Graph& graph, const Dimensions& dimensions,
                                              const kvstore::ReadView& view, Inputs& inputs,
                                              kvstore::WriteBatch* changes) {
  QuantityUnits all;
  for (const std::string& input : dimensions.scaled_inputs) {
    if (!HasUnits(graph, input)) continue;
    const Quantities quantities(graph, inputs, input);
    const std::vector<const v1::Table*> tables = view.Tables();
    const auto table = std::ranges::find(tables, UnitsTable(input), &v1::Table::name);
    const bool stored = table != tables.end();
    if (stored && !IsUnitsTable(graph, **table)) continue;
    kvstore::IdMap<Unit> units;
    if (stored) {
      ASSIGN_OR_RETURN(units, ReadUnits(view, input, quantities.keys));
    }
    if (changes != nullptr) {
      ASSIGN_OR_RETURN(const auto changed, AdaptUnits(dimensions, view, input, quantities, units));
      RETURN_IF_ERROR(WriteUnits(input, /*create=*/!stored, changed, *changes));
    }
    kvstore::IdMap<float> sizes;
    for (const auto& [key, unit] : units) sizes[key] = unit.size;
    // A Fit's later steps make up for a large one, and a Train may be the last for a while.
    Divide(quantities, sizes, /*outlier=*/changes == nullptr ? kMaxUnits : 1, input, inputs);
    if (!sizes.empty()) all[input] = std::move(sizes);
  }
  return all;
}

void QuantitySurvey::Add(const Inputs& batch, size_t examples) {
  examples_ += examples;
  for (const std::string& input : dimensions_.scaled_inputs) {
    if (!HasUnits(graph_, input)) continue;
    const Quantities quantities(graph_, batch, input);
    kvstore::IdMap<Moments>& all = moments_[input];
    for (size_t i = 0; i < quantities.values.size(); ++i) {
      if (quantities.values[i] == 0) continue;
      const double logarithm = std::log2(std::abs(quantities.values[i]));
      Moments& moments = all[quantities.KeyAt(i)];
      ++moments.count;
      moments.sum += logarithm;
      moments.squares += logarithm * logarithm;
      moments.highest = std::max(moments.highest, logarithm);
    }
  }
}

absl::StatusOr<kvstore::WriteBatch> QuantitySurvey::Units() const {
  kvstore::WriteBatch batch;
  for (const auto& [input, all] : moments_) {
    kvstore::IdMap<Unit> units;
    for (const auto& [key, moments] : all) {
      const double mean = moments.sum / moments.count;
      const double variance = std::max(moments.squares / moments.count - mean * mean, 0.0);
      const float unit = UnitOfLog(std::min(mean + 2 * std::sqrt(variance), moments.highest));
      // A small weight of a rare feature, such as a word's, is meant to be small.
      const bool common = 2 * moments.count >= static_cast<double>(examples_);
      if (unit >= kLargeQuantity || (unit < kSmallQuantity && common)) units[key] = {unit};
    }
    RETURN_IF_ERROR(WriteUnits(input, /*create=*/true, units, batch));
  }
  return batch;
}

}  // namespace factord::engine
