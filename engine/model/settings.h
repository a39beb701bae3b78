// The writes that change the settings of a live model and of its tables.

#ifndef FACTORD_ENGINE_MODEL_SETTINGS_H_
#define FACTORD_ENGINE_MODEL_SETTINGS_H_

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "engine/learner/learner.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Changes the fields that are present in `patch`. Changes to the optimizer also apply to each table
// that took its optimizer from the model. A model of plain tables can get a graph this way.
absl::StatusOr<kvstore::WriteBatch> PrepareUpdateModel(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const v1::ModelSpec& patch);

absl::StatusOr<v1::TableSpec> ResolveNewTable(const v1::ModelSpec& model, v1::TableSpec spec);

absl::StatusOr<kvstore::WriteBatch> PrepareCreateTable(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const std::string& name, v1::TableSpec spec);

absl::StatusOr<kvstore::WriteBatch> PrepareUpdateTable(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const std::string& name,
                                                       const v1::TableSpec& patch);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_SETTINGS_H_
