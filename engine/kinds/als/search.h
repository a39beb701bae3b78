// How ALS chooses its settings.

#ifndef FACTORD_ENGINE_KINDS_ALS_SEARCH_H_
#define FACTORD_ENGINE_KINDS_ALS_SEARCH_H_

#include <absl/status/statusor.h>

#include <functional>

#include "engine/kinds/dot_product/solver.h"
#include "factord/v1/model.pb.h"

namespace factord::engine {

// The ranges of the settings in v1::Als.
inline constexpr double kLeastAlsSetting = 1e-6;
inline constexpr double kMostAlsSetting = 1e6;
inline constexpr double kMostStrengthWeight = 0.9;

inline constexpr int kMostTrials = 20;

// The spec's settings, with a guess from the data's shape for each that it leaves open. For data
// that is too small to search on, the guess is one that learns from very few pairs.
v1::Als FirstGuess(const v1::ModelSpec& spec, const AlsData& data, bool searched);

// Whether Search has anything to choose. All pairs may have one strength.
bool LeavesChoices(const v1::ModelSpec& spec, bool strengths_vary);

// Walks from `start` for as long as the error falls, along one line after another, and returns the
// best settings that it tried. Those that the spec fixes stay as they are.
absl::StatusOr<v1::Als> TuneAls(
    const v1::ModelSpec& spec, bool strengths_vary, const v1::Als& start,
    const std::function<absl::StatusOr<double>(const v1::Als&)>& error_of);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_ALS_SEARCH_H_
