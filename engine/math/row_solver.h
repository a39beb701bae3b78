// The inner loop of ALS: conjugate gradients on each row. Its twin in `plain` is the reference
// implementation.

#ifndef FACTORD_ENGINE_MATH_ROW_SOLVER_H_
#define FACTORD_ENGINE_MATH_ROW_SOLVER_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace factord::engine {

// A row's width is a multiple of this, the most floats that the kernel takes as one vector.
inline constexpr size_t kRowStep = 16;

// One observed pair in a row's objective. `other` is the row on the other side.
struct RowTerm {
  uint32_t other = 0;
  float weight = 0;
  float target = 0;
};

struct RowProblem {
  std::span<const RowTerm> terms;
  float penalty = 0;  // Above 0.
  float mass = 0;     // The sum of each term's weight times the squared length of its other row.
};

// A batch of least-squares problems. Each row x, with its bias b, minimizes the sum of
//
//   weight * (x · other + b - target)²  for each term,
//   (penalty + diagonal[i]) * x[i]²     for each column, and
//   bias_penalty * b².
struct RowProblems {
  size_t width = 0;
  std::span<const RowProblem> rows;
  std::span<const float> others;
  std::span<const float> diagonal;
  std::span<const float> spread;  // Each column's rough share of `mass`, for the preconditioner.
  float bias_penalty = 0;
};

// Improves each row by up to `steps` steps of preconditioned conjugate gradients. If `biases` is
// empty, every bias is held at 0.
void ImproveRows(const RowProblems& problems, int steps, std::span<float> rows,
                 std::span<float> biases);

namespace plain {

void ImproveRows(const RowProblems& problems, int steps, std::span<float> rows,
                 std::span<float> biases);

}  // namespace plain

// Below these, a residual counts as solved and a weight as 0. Arithmetic on the far smaller
// numbers that would follow is slow.
inline constexpr float kMinResidual = 1e-20F;
inline constexpr float kMinWeight = 1e-12F;

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_ROW_SOLVER_H_
