// Element-wise maths, written once. Both the C++ compiler and nvcc compile this file.

#ifndef FACTORD_ENGINE_DEVICE_FUNCTORS_H_
#define FACTORD_ENGINE_DEVICE_FUNCTORS_H_

#include <cmath>
#include <cstddef>

#ifdef __CUDACC__
#define FACTORD_HOST_DEVICE __host__ __device__
#else
#define FACTORD_HOST_DEVICE
#endif

namespace factord::engine {

// An element-wise function of two numbers, a and b. For an activation's gradient, a is the
// activation's output and b is the gradient at that output.
enum class Map {
  kOne,
  kFirst,
  kProduct,
  kRelu,
  kReluGradient,
  kSigmoid,
  kSigmoidGradient,
  kTanh,
  kTanhGradient,
};
inline constexpr size_t kMaps = static_cast<size_t>(Map::kTanhGradient) + 1;

FACTORD_HOST_DEVICE inline float Evaluate(Map map, float a, float b) {
  switch (map) {
    case Map::kOne:
      return 1;
    case Map::kFirst:
      return a;
    case Map::kProduct:
      return a * b;
    case Map::kRelu:
      return a < 0 ? 0 : a;  // Keeps a NaN.
    case Map::kReluGradient:
      return a > 0 ? b : 0;
    case Map::kSigmoid:
      return 1 / (1 + expf(-a));
    case Map::kSigmoidGradient:
      return a * (1 - a) * b;
    case Map::kTanh:
      return tanhf(a);
    case Map::kTanhGradient:
      return (1 - a * a) * b;
  }
  return 0;
}

// A strided view of a matrix. A step of 0 broadcasts its one row, or its one column.
struct Elements {
  float* data;
  size_t row_step;
  size_t column_step;

  FACTORD_HOST_DEVICE float& At(size_t row, size_t column) const {
    return data[row * row_step + column * column_step];
  }
};

// The operands of to += scale * map(a, b), over rows × width elements.
struct ElementWise {
  Map map;
  float scale;
  size_t rows;
  size_t width;
  Elements a;
  Elements b;
  Elements to;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_FUNCTORS_H_
