#ifndef FACTORD_ENGINE_KINDS_SPEC_H_
#define FACTORD_ENGINE_KINDS_SPEC_H_

#include <absl/status/statusor.h>

#include <string>

#include "factord/v1/model.pb.h"

namespace factord::engine {

// The ranges of the settings in v1::Als.
inline constexpr double kLeastAlsSetting = 1e-6;
inline constexpr double kMostAlsSetting = 1e6;
inline constexpr double kMostStrengthWeight = 0.9;

// False for a model of plain tables.
bool HasGraph(const v1::ModelSpec& spec);

// Whether a score is the dot product of a user's vector and an item's: mf and neural_mf.
bool IsDotProduct(const v1::ModelSpec& spec);

bool IsFrozen(const v1::ModelSpec& spec, const std::string& table);

// Checks a spec's own fields and fills in every default. Only resolved specs are
// stored. Its graph and placement are checked by Bind.
absl::StatusOr<v1::ModelSpec> ResolveSpec(v1::ModelSpec spec);

// The resolved spec with the fields that are present in `patch` changed. If that
// changes the kind, the task or the solver, settings that were for the old one start afresh, and
// so does an optimizer that was its default.
absl::StatusOr<v1::ModelSpec> PatchSpec(v1::ModelSpec resolved, const v1::ModelSpec& patch);

// For a resolved spec whose user is giving it, or one of its tables, a field of an optimizer. The
// step becomes STEP_PER_BATCH, unless it was chosen beside an optimizer of the user's own.
void KeepToBatchSteps(v1::ModelSpec& spec);

// Whether two resolved specs have the same graph, loss, task and solver, so that rows mean the same
// to both.
bool SameGraph(const v1::ModelSpec& a, const v1::ModelSpec& b);

// The spec that a store holds as its settings.
absl::StatusOr<v1::ModelSpec> ParseSettings(const std::string& settings);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_SPEC_H_
