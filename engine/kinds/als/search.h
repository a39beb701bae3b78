// The search for the hyperparameters of ALS.

#ifndef FACTORD_ENGINE_KINDS_ALS_SEARCH_H_
#define FACTORD_ENGINE_KINDS_ALS_SEARCH_H_

#include <absl/status/statusor.h>

#include <functional>

#include "engine/kinds/dot_product/solver.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The ranges of the settings in v1::Als.
inline constexpr double kMinAlsSetting = 1e-6;
inline constexpr double kMaxAlsSetting = 1e6;
inline constexpr double kMaxStrengthWeight = 0.9;

inline constexpr int kMaxTrials = 20;

// Returns the spec's settings, with a guess from the data's shape for each that it leaves open. For
// data that is too small to search on, the guess is one that learns from very few pairs.
v1::Als FirstGuess(const v1::ModelSpec& spec, const AlsData& data, bool searched);

// Says whether TuneAls has any setting to choose. `strengths_vary` is false if all pairs have one
// strength.
bool HasSettingsToTune(const v1::ModelSpec& spec, bool strengths_vary);

// Runs a line search from `start` in one direction after another, for as long as the error falls,
// and returns the best settings that it tried. Those that the spec fixes stay as they are.
absl::StatusOr<v1::Als> TuneAls(
    const v1::ModelSpec& spec, bool strengths_vary, const v1::Als& start,
    const std::function<absl::StatusOr<double>(const v1::Als&)>& error_of);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_ALS_SEARCH_H_
