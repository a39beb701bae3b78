#include "engine/graph/loss.h"

#include <algorithm>
#include <cmath>

#include "status/errors.h"

namespace factord::engine {
namespace {

float Sigmoid(float x) { return Evaluate(Map::kSigmoid, x, 0); }

// Applies softmax to `row` in place. Returns the logarithm of the sum of the exponentials.
double Softmax(std::span<float> row) {
  const float highest = std::ranges::max(row);
  double sum = 0;
  for (float& value : row) sum += value = std::exp(value - highest);
  for (float& value : row) value = static_cast<float>(value / sum);
  return highest + std::log(sum);
}

// Each of these leaves score - label in the output, and returns the loss.

double SquaredLoss(float& output, float label) {
  output -= label;
  return static_cast<double>(output) * output;
}

double LogisticLoss(float& output, float label) {
  const double x = output;
  output = Sigmoid(output) - label;
  return std::max(x, 0.0) - x * label + std::log1p(std::exp(-std::abs(x)));
}

double SoftmaxLoss(std::span<float> row, size_t label) {
  const double chosen = row[label];
  const double loss = Softmax(row) - chosen;
  row[label] -= 1;
  return loss;
}

}  // namespace

absl::Status PrepareLabels(const Graph& graph, std::span<float> labels) {
  const bool logistic = graph.loss == v1::LOSS_LOGISTIC;
  if (!logistic && graph.loss != v1::LOSS_SOFTMAX) return absl::OkStatus();
  const auto highest = static_cast<float>(logistic ? 1 : graph.output_width() - 1);
  for (float& label : labels) {
    if (logistic && label == -1) label = 0;
    if (label >= 0 && label <= highest && (logistic || label == std::floor(label))) continue;
    return InvalidArgument("a label is {}, and the {} loss takes {} from 0 to {}", label,
                           logistic ? "logistic" : "softmax",
                           logistic ? "-1, or numbers" : "whole numbers", highest);
  }
  return absl::OkStatus();
}

void OutputToScores(const Graph& graph, std::span<float> output) {
  if (graph.loss == v1::LOSS_LOGISTIC) std::ranges::transform(output, output.begin(), Sigmoid);
  if (graph.loss != v1::LOSS_SOFTMAX) return;
  const size_t width = graph.output_width();
  for (size_t at = 0; at < output.size(); at += width) Softmax(output.subspan(at, width));
}

double OutputToGradient(const Graph& graph, std::span<float> output, std::span<const float> labels,
                        float scale) {
  const size_t width = graph.output_width();
  double sum = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (graph.loss == v1::LOSS_SOFTMAX) {
      sum += SoftmaxLoss(output.subspan(i * width, width), static_cast<size_t>(labels[i]));
    } else {
      sum += graph.loss == v1::LOSS_LOGISTIC ? LogisticLoss(output[i], labels[i])
                                             : SquaredLoss(output[i], labels[i]);
    }
  }
  for (float& error : output) error *= scale;
  return sum;
}

}  // namespace factord::engine
