// The reference implementations of the SIMD kernels. Tests compare the two.

#include <cmath>
#include <numeric>
#include <vector>

#include "engine/math/contenders.h"
#include "engine/math/kernels.h"
#include "engine/math/row_solver.h"

namespace factord::engine::plain {

void AddRowDots(size_t width, std::span<const float> a, std::span<const float> b,
                std::span<float> sums) {
  for (size_t row = 0; row < sums.size(); ++row) {
    for (size_t i = row * width; i < (row + 1) * width; ++i) {
      sums[row] += a[i % a.size()] * b[i % b.size()];
    }
  }
}

double ScoreGradients(size_t width, float mean, std::span<const float> labels, const MfSide& users,
                      const MfSide& items, std::span<float> gradients) {
  double squares = 0;
  for (size_t example = 0; example < labels.size(); ++example) {
    const size_t u = users.positions[example];
    const size_t v = items.positions[example];
    const float* const user = &users.weights[u * users.weight_stride];
    const float* const item = &items.weights[v * items.weight_stride];

    float error = mean + users.biases[u * users.bias_stride] + items.biases[v * items.bias_stride] -
                  labels[example];
    for (size_t i = 0; i < width; ++i) error += user[i] * item[i];
    squares += static_cast<double>(error) * error;
    gradients[example] = error / static_cast<float>(labels.size());
  }
  return squares;
}

void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders) {
  for (uint32_t q = 0; q < queries.size(); ++q) {
    const CodedQuery& query = queries[q];
    for (uint32_t item = 0; item < items.scales.size(); ++item) {
      int32_t dot = 0;
      for (size_t i = 0; i < items.width; ++i) {
        dot += query.codes[i] * items.codes[CodeIndex(items.width, item, i)];
      }
      const float bound = static_cast<float>(dot) * query.scale * items.scales[item] +
                          items.errors[item] * query.length +
                          (items.biases.empty() ? 0 : items.biases[item]);
      if (!(bound < query.threshold)) contenders.push_back({q, item, bound});
    }
  }
}

namespace {

// A row, and then its bias.
using Point = std::vector<double>;

// Returns half the gradient at `x`. A `target_scale` of 0 treats every target as 0.
Point GradientAt(const RowProblems& problems, const RowProblem& problem, const Point& x,
                 double target_scale) {
  Point gradient(x.size(), problems.bias_penalty * x.back());
  for (size_t i = 0; i < problems.width; ++i) {
    gradient[i] = (problem.penalty + problems.diagonal[i]) * x[i];
  }
  for (const RowTerm& term : problem.terms) {
    const auto other = problems.others.subspan(term.other * problems.width, problems.width);
    const double score = std::inner_product(other.begin(), other.end(), x.begin(), x.back());
    const double error = term.weight * (score - target_scale * term.target);
    for (size_t i = 0; i < problems.width; ++i) gradient[i] += error * other[i];
    gradient.back() += error;
  }
  return gradient;
}

void Improve(const RowProblems& problems, const RowProblem& problem, int steps, bool with_bias,
             Point& x) {
  Point scales(x.size());
  for (size_t i = 0; i < problems.width; ++i) {
    scales[i] = 1 / (problem.penalty + problems.diagonal[i] + problem.mass * problems.spread[i]);
  }
  double weights = problems.bias_penalty;
  for (const RowTerm& term : problem.terms) weights += term.weight;
  if (with_bias) scales.back() = 1 / weights;

  Point direction(x.size());
  for (double previous = 0; steps-- > 0;) {
    const Point gradient = GradientAt(problems, problem, x, 1);
    double size = 0;
    for (size_t i = 0; i < x.size(); ++i) size += scales[i] * gradient[i] * gradient[i];
    if (!(size > kMinResidual)) return;
    for (size_t i = 0; i < x.size(); ++i) {
      direction[i] = (previous == 0 ? 0 : size / previous) * direction[i] - scales[i] * gradient[i];
    }
    const Point gradient_change = GradientAt(problems, problem, direction, 0);
    const double length = size / std::inner_product(gradient_change.begin(), gradient_change.end(),
                                                    direction.begin(), 0.0);
    for (size_t i = 0; i < x.size(); ++i) x[i] += length * direction[i];
    previous = size;
  }
}

}  // namespace

void ImproveRows(const RowProblems& problems, int steps, std::span<float> rows,
                 std::span<float> biases) {
  for (size_t r = 0; r < problems.rows.size(); ++r) {
    const std::span<float> row = rows.subspan(r * problems.width, problems.width);
    Point x(row.begin(), row.end());
    x.push_back(biases.empty() ? 0 : biases[r]);
    Improve(problems, problems.rows[r], steps, !biases.empty(), x);
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = std::abs(x[i]) < kMinWeight ? 0 : static_cast<float>(x[i]);
    }
    if (!biases.empty()) biases[r] = static_cast<float>(x.back());
  }
}

}  // namespace factord::engine::plain
