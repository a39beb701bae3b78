// Initial optimizer state for rows that were learned elsewhere.

#ifndef FACTORD_ENGINE_DATA_SEEDED_STATE_H_
#define FACTORD_ENGINE_DATA_SEEDED_STATE_H_

#include <span>

#include "factord/v1/model.pb.h"

namespace factord::engine {

// Gives a record that has no optimizer state, as after an import or an Assign, the state of a row
// that has seen many events. Otherwise AdaGrad would take it for new, and its first steps would
// undo it. It does nothing unless the model takes STEP_PER_EVENT and the table has AdaGrad.
void SeedOptimizerState(const v1::ModelSpec& model, const v1::TableSpec& table,
                        std::span<float> record);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_SEEDED_STATE_H_
