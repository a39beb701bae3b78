#include "engine/math/row_solver.h"

#include <array>

#include "kvstore/base/floats.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/math/row_solver.cc"
#include <hwy/foreach_target.h>  // Compiles this file again for each instruction set.
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace factord::engine::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kRowStep>;

HWY_INLINE float Total(hn::Vec<Tag> lanes) { return hn::GetLane(hn::SumOfLanes(Tag(), lanes)); }

// A row with its bias, or a direction in the same space.
struct Point {
  float* row;
  float bias = 0;
};

// Adds weight * (point · (other, 1) - target_scale * target) * (other, 1) to `sum` for kCount
// terms. Taking several at once lets their additions overlap.
template <size_t kCount>
HWY_INLINE void AddTerms(const RowProblems& problems, const RowTerm* terms, const Point& point,
                         float target_scale, Point& sum) {
  const Tag d;
  const size_t width = problems.width;
  std::array<const float*, kCount> others{};
  hn::Vec<Tag> lanes[kCount];
#pragma GCC unroll 4
  for (size_t t = 0; t < kCount; ++t) {
    others[t] = problems.others.data() + terms[t].other * width;
    lanes[t] = hn::Zero(d);
  }
  for (size_t i = 0; i < width; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, point.row + i);
#pragma GCC unroll 4
    for (size_t t = 0; t < kCount; ++t)
      lanes[t] = hn::MulAdd(x, hn::LoadU(d, others[t] + i), lanes[t]);
  }
#pragma GCC unroll 4
  for (size_t t = 0; t < kCount; ++t) {
    const float gradient =
        terms[t].weight * (Total(lanes[t]) + point.bias - target_scale * terms[t].target);
    sum.bias += gradient;
    lanes[t] = hn::Set(d, gradient);
  }
  for (size_t i = 0; i < width; i += hn::Lanes(d)) {
    auto y = hn::LoadU(d, sum.row + i);
#pragma GCC unroll 4
    for (size_t t = 0; t < kCount; ++t) y = hn::MulAdd(lanes[t], hn::LoadU(d, others[t] + i), y);
    hn::StoreU(y, d, sum.row + i);
  }
}

[[gnu::always_inline]] inline void Prefetch(const RowProblems& problems, const RowTerm& term) {
  const float* const other = problems.others.data() + term.other * problems.width;
  for (size_t i = 0; i < problems.width; i += kRowStep) __builtin_prefetch(other + i);
}

class Solver {
 public:
  explicit Solver(const RowProblems& problems)
      : problems_(problems), width_(problems.width), memory_(4 * width_) {}

  void Improve(const RowProblem& problem, int steps, Point& x, bool with_bias) {
    const Tag d;
    float weights = 0;
    for (const RowTerm& term : problem.terms) weights += term.weight;
    scales_.bias = with_bias ? 1 / (problems_.bias_penalty + weights) : 0;
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      const auto curvature = hn::MulAdd(hn::Set(d, problem.mass),
                                        hn::LoadU(d, &problems_.spread[i]), Penalties(problem, i));
      hn::StoreU(hn::Div(hn::Set(d, 1), curvature), d, scales_.row + i);
      hn::StoreU(hn::Zero(d), d, direction_.row + i);
    }
    ComputeGradient(problem, x, /*target_scale=*/1, gradient_);
    for (float previous = 0; steps-- > 0;) {
      const float size = ScaledSize();
      if (!(size > kMinResidual)) break;
      UpdateDirection(previous == 0 ? 0 : size / previous);
      ComputeGradient(problem, direction_, /*target_scale=*/0, gradient_change_);
      const float curvature = Dot(direction_, gradient_change_);
      if (!(curvature > 0)) break;
      AddScaled(size / curvature, direction_, x);
      AddScaled(size / curvature, gradient_change_, gradient_);
      previous = size;
    }
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      const auto value = hn::LoadU(d, x.row + i);
      hn::StoreU(hn::IfThenZeroElse(hn::Lt(hn::Abs(value), hn::Set(d, kMinWeight)), value), d,
                 x.row + i);
    }
  }

 private:
  HWY_INLINE hn::Vec<Tag> Penalties(const RowProblem& problem, size_t i) const {
    return hn::Add(hn::Set(Tag(), problem.penalty), hn::LoadU(Tag(), &problems_.diagonal[i]));
  }

  // Computes half the gradient at `point`. A `target_scale` of 0 treats every target as 0.
  void ComputeGradient(const RowProblem& problem, const Point& point, float target_scale,
                       Point& gradient) const {
    constexpr size_t kAtOnce = 4;
    constexpr size_t kLead = 8;
    const Tag d;
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      hn::StoreU(hn::Mul(Penalties(problem, i), hn::LoadU(d, point.row + i)), d, gradient.row + i);
    }
    const Point at = point;
    Point sum{gradient.row, problems_.bias_penalty * point.bias};
    const std::span<const RowTerm> terms = problem.terms;
    size_t t = 0;
    for (; t + kAtOnce <= terms.size(); t += kAtOnce) {
      if (t + kLead + kAtOnce <= terms.size()) {
        for (const RowTerm& term : terms.subspan(t + kLead, kAtOnce)) Prefetch(problems_, term);
      }
      AddTerms<kAtOnce>(problems_, &terms[t], at, target_scale, sum);
    }
    for (; t < terms.size(); ++t) AddTerms<1>(problems_, &terms[t], at, target_scale, sum);
    gradient.bias = sum.bias;
  }

  HWY_INLINE float ScaledSize() const {
    const Tag d;
    auto sums = hn::Zero(d);
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      const auto gradient = hn::LoadU(d, gradient_.row + i);
      sums = hn::MulAdd(hn::Mul(gradient, hn::LoadU(d, scales_.row + i)), gradient, sums);
    }
    return Total(sums) + gradient_.bias * scales_.bias * gradient_.bias;
  }

  // Sets the direction to minus the preconditioned gradient, plus `share` of the last direction.
  HWY_INLINE void UpdateDirection(float share) {
    const Tag d;
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      const auto kept = hn::Mul(hn::Set(d, share), hn::LoadU(d, direction_.row + i));
      hn::StoreU(
          hn::NegMulAdd(hn::LoadU(d, scales_.row + i), hn::LoadU(d, gradient_.row + i), kept), d,
          direction_.row + i);
    }
    direction_.bias = share * direction_.bias - scales_.bias * gradient_.bias;
  }

  HWY_INLINE float Dot(const Point& a, const Point& b) const {
    const Tag d;
    auto sums = hn::Zero(d);
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      sums = hn::MulAdd(hn::LoadU(d, a.row + i), hn::LoadU(d, b.row + i), sums);
    }
    return Total(sums) + a.bias * b.bias;
  }

  HWY_INLINE void AddScaled(float scale, const Point& from, Point& to) const {
    const Tag d;
    for (size_t i = 0; i < width_; i += hn::Lanes(d)) {
      hn::StoreU(
          hn::MulAdd(hn::Set(d, scale), hn::LoadU(d, from.row + i), hn::LoadU(d, to.row + i)), d,
          to.row + i);
    }
    to.bias += scale * from.bias;
  }

  const RowProblems& problems_;
  const size_t width_;
  kvstore::Floats memory_;
  Point scales_{memory_.data()};  // The preconditioner.
  Point gradient_{&memory_[width_]};
  Point direction_{&memory_[2 * width_]};
  Point gradient_change_{&memory_[3 * width_]};  // Per unit step along the direction.
};

}  // namespace

void ImproveRows(const RowProblems& problems, int steps, std::span<float> rows,
                 std::span<float> biases) {
  constexpr size_t kFirstTerms = 12;
  Solver solver(problems);
  for (size_t row = 0; row < problems.rows.size(); ++row) {
    if (row + 1 < problems.rows.size()) {
      const std::span<const RowTerm> next = problems.rows[row + 1].terms;
      for (size_t t = 0; t < kFirstTerms && t < next.size(); ++t) Prefetch(problems, next[t]);
    }
    Point x{&rows[row * problems.width], biases.empty() ? 0 : biases[row]};
    solver.Improve(problems.rows[row], steps, x, !biases.empty());
    if (!biases.empty()) biases[row] = x.bias;
  }
}

}  // namespace factord::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factord::engine {

HWY_EXPORT(ImproveRows);
void ImproveRows(const RowProblems& problems, int steps, std::span<float> rows,
                 std::span<float> biases) {
  HWY_DYNAMIC_DISPATCH(ImproveRows)(problems, steps, rows, biases);
}

}  // namespace factord::engine
#endif  // HWY_ONCE
