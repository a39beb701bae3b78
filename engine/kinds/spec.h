// Resolving and changing a spec: the fields that all kinds share, and then its family's.

#ifndef FACTORD_ENGINE_KINDS_SPEC_H_
#define FACTORD_ENGINE_KINDS_SPEC_H_

#include <absl/status/statusor.h>

#include <span>

#include "engine/data/spec.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// Checks a spec's own fields and fills in every default. Only resolved specs are stored. Bind
// checks its graph and its placement.
absl::StatusOr<v1::ModelSpec> ResolveSpec(v1::ModelSpec spec);

// Returns the resolved spec with the fields that are present in `patch` changed. If that changes
// the kind, the task or the solver, settings that were for the old one start afresh, and so does an
// optimizer that was its default.
absl::StatusOr<v1::ModelSpec> PatchSpec(v1::ModelSpec resolved, const v1::ModelSpec& patch);

// Returns `spec` with its factors set from the width of the tables that its kind will use.
v1::ModelSpec WithFactorsOf(std::span<const v1::Table* const> tables, v1::ModelSpec spec);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_SPEC_H_
