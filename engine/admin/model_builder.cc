#include "engine/admin/model_builder.h"

#include <algorithm>
#include <array>
#include <set>

#include "engine/data/labels.h"
#include "engine/data/seeded_state.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "engine/model/settings.h"
#include "kvstore/optim/optimizer.h"
#include "kvstore/update/assign.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

// Returns a graph table's spec, overridden by each field that is set in `given`.
absl::StatusOr<v1::TableSpec> Overlay(v1::TableSpec spec, const v1::TableSpec& given) {
  if (given.has_width() && given.width() != spec.width()) {
    return InvalidArgument("its width is {}, and the model needs {}", given.width(), spec.width());
  }
  if (given.has_initializer()) spec.clear_initializer();
  if (given.has_optimizer()) spec.clear_optimizer();
  if (given.has_merger()) spec.clear_merger();
  spec.MergeFrom(given);
  return spec;
}

absl::Status AddTable(const v1::ModelSpec& model, const v1::Table& table,
                      std::vector<kvstore::TableUpdate>& tables) {
  const auto found = std::ranges::find(tables, table.name(), &kvstore::TableUpdate::table);
  v1::TableSpec spec = table.spec();
  if (found != tables.end()) {
    ASSIGN_OR_RETURN(spec, Overlay(found->spec, spec));
    tables.erase(found);
  }
  ASSIGN_OR_RETURN(spec, ResolveNewTable(model, std::move(spec)));
  tables.push_back({table.name(), std::move(spec)});
  return absl::OkStatus();
}

absl::Status CheckSummary(const v1::LabelSummary& labels) {
  const std::array values = {labels.min(), labels.max(), static_cast<float>(labels.mean()),
                             static_cast<float>(labels.deviation())};
  if (CheckLabels(values).ok() && labels.min() <= labels.max() && labels.count() >> 62 == 0) {
    return absl::OkStatus();
  }
  return InvalidArgument("labels is no summary of labels; leave it out");
}

}  // namespace

absl::StatusOr<ModelBuilder> ModelBuilder::Begin(const v1::Model& description,
                                                 kvstore::MemoryBudget& memory) {
  if (description.tables_size() > static_cast<int>(kvstore::kMaxTables)) {
    return ResourceExhausted("a model has at most {} tables", kvstore::kMaxTables);
  }
  RETURN_IF_ERROR(CheckSummary(description.labels()));
  const std::vector<const v1::Table*> tables(description.tables().pointer_begin(),
                                             description.tables().pointer_end());
  v1::ModelSpec spec = WithFactorsOf(tables, description.spec());
  // Derived tables rest on a history and on details, which an import lacks.
  std::set<std::string> left_out;
  for (const IdTable& table : FamilyOf(spec).DerivedTables(spec)) left_out.insert(table.name);
  FamilyOf(spec).AdaptToImport(spec);
  ASSIGN_OR_RETURN(spec, ResolveSpec(std::move(spec)));
  const auto has_optimizer = [](const v1::Table* table) { return table->spec().has_optimizer(); };
  if (!description.spec().has_step() && !description.spec().has_optimizer() &&
      std::ranges::any_of(tables, has_optimizer)) {
    FamilyOf(spec).NoteOwnOptimizer(spec);
  }
  ASSIGN_OR_RETURN(const auto learner, BindStored(spec));
  ASSIGN_OR_RETURN(kvstore::WriteBatch batch, learner->FirstWrite());
  Statistics statistics;
  *statistics.mutable_labels() = description.labels();
  statistics.set_foreign_rows(true);
  batch.statistics = statistics.SerializeAsString();
  std::set<std::string> names;
  for (const v1::Table& table : description.tables()) {
    const std::string place = "table " + Quoted(table.name());
    if (!names.insert(table.name()).second) return InvalidArgument("{} is there twice", place);
    if (left_out.contains(table.name())) continue;
    RETURN_IF_ERROR(Within(place, AddTable(spec, table, batch.tables)));
  }
  for (const auto& [name, table] : batch.tables) {
    if (names.contains(name) || table.initializer().has_constant()) continue;
    return InvalidArgument("the model needs a table {}, and has been given {}", Quoted(name),
                           QuotedList({names.begin(), names.end()}));
  }
  if (description.labels().count() == 0) {
    for (kvstore::TableUpdate& table : batch.tables) learner->AdaptToImport(table);
  }
  ModelBuilder builder(memory);
  builder.spec_ = spec;
  builder.left_out_ = std::move(left_out);
  for (const auto& [name, parameter] : learner->graph().parameters) {
    builder.learned_.insert(name);
    if (parameter.ids.empty()) builder.dense_rows_[name] = parameter.rows;
  }
  RETURN_IF_ERROR(builder.contents_.Apply(batch));
  return builder;
}

absl::StatusOr<kvstore::Contents> ModelBuilder::Take() {
  for (const auto& [name, needed] : dense_rows_) {
    const uint64_t rows = contents_.tables().at(name)->info().rows();
    if (rows == 0 || rows == needed) continue;
    return InvalidArgument("table {} has {} rows, and the model needs {}", Quoted(name), rows,
                           needed);
  }
  return std::move(contents_);
}

absl::Status ModelBuilder::Add(const kvstore::TableRows& rows) {
  const kvstore::ReadView view(contents_);
  ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(rows.table));
  const uint64_t expected = table->rows() + rows.ids.size();
  ASSIGN_OR_RETURN(kvstore::WriteBatch batch, kvstore::PrepareAssign(view, {&rows, 1}));
  const std::span<float> records = batch.rows.front().records;
  const size_t width = kvstore::RecordWidth(table->spec());
  for (size_t at = 0; at < records.size() && learned_.contains(table->name()); at += width)
    SeedOptimizerState(spec_, table->spec(), records.subspan(at, width));
  RETURN_IF_ERROR(charge_.RaiseTo(contents_.bytes() + contents_.GrowthOf(batch)));
  RETURN_IF_ERROR(contents_.Apply(batch));
  if (table->rows() == expected) return absl::OkStatus();
  return InvalidArgument("table {} has two rows with one id, among its first {}",
                         Quoted(rows.table), expected);
}

}  // namespace factord::engine
