// The loss functions, which turn a graph's output into scores or into a gradient. They run on the
// host.

#ifndef FACTORD_ENGINE_GRAPH_LOSS_H_
#define FACTORD_ENGINE_GRAPH_LOSS_H_

#include <absl/status/status.h>

#include <span>

#include "engine/graph/graph.h"

namespace factord::engine {

// Checks that the loss accepts `labels`, which must be finite. For the logistic loss it changes -1
// to 0.
absl::Status PrepareLabels(const Graph& graph, std::span<float> labels);

void OutputToScores(const Graph& graph, std::span<float> output);

// Returns the sum of the labels' losses, and replaces the output with `scale` times the gradient of
// that sum. For squared errors it is the gradient of half the sum.
double OutputToGradient(const Graph& graph, std::span<float> output, std::span<const float> labels,
                        float scale);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRAPH_LOSS_H_
