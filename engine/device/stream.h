// The interface that each kind of device implements. The rest of the engine uses it through Device.

#ifndef FACTORD_ENGINE_DEVICE_STREAM_H_
#define FACTORD_ENGINE_DEVICE_STREAM_H_

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/device/functors.h"

namespace factord::engine {

class Stream;

// A row-major matrix in a stream's memory, which only that stream may touch.
struct Matrix {
  float* data = nullptr;
  size_t rows = 0;
  size_t width = 0;
  size_t stride = 0;  // From one row to the next.
  const Stream* owner = nullptr;

  size_t size() const { return rows * width; }

  Matrix Columns(size_t first, size_t count) const {
    return {data == nullptr ? nullptr : data + first, rows, count, stride, owner};
  }
};

// A matrix in compressed sparse rows: row i has the entries from offsets[i] up to offsets[i + 1]. A
// row's columns may be in any order, but cuSPARSE needs them to be distinct.
struct SparseMatrix {
  int32_t* offsets = nullptr;
  int32_t* columns = nullptr;
  float* weights = nullptr;
  size_t rows = 0;
  size_t width = 0;
  size_t entries = 0;
  const Stream* owner = nullptr;
};

// Rows gathered without a copy. Each row of `picks` has a single entry, a 1, which selects one of
// `rows`.
struct PickedRows {
  SparseMatrix picks;
  Matrix rows;
};

enum class Transpose { kNeither, kLeft, kRight };

// A device's memory and its queue of work, which runs in order but may be asynchronous. No operand
// is ever empty. Not thread-safe.
class Stream {
 public:
  virtual ~Stream() = default;

  // Memory is a stack. Release frees all that was allocated after the first `kept`
  // allocations, and needs an empty queue.
  virtual absl::StatusOr<void*> Allocate(size_t bytes) = 0;
  virtual void Release(size_t kept) = 0;

  virtual absl::Status Clear(void* memory, size_t bytes) = 0;

  // CopyIn is done with `from` when it returns. CopyOut fills `to` by the end of the next Wait.
  virtual absl::Status CopyIn(std::span<const std::byte> from, void* to) = 0;
  virtual absl::Status CopyOut(const void* from, std::span<std::byte> to) = 0;
  virtual absl::Status Wait() = 0;

  // These are described in device.h.
  virtual absl::Status AddMapped(const ElementWise& work) = 0;
  virtual absl::Status AddRowSum(Matrix from, Matrix to) = 0;
  virtual absl::Status AddRowDots(Matrix a, Matrix b, Matrix to) = 0;
  virtual absl::Status AddRowDots(PickedRows a, PickedRows b, Matrix to) = 0;
  virtual absl::Status AddScaledRows(Matrix scales, PickedRows from, PickedRows to) = 0;
  virtual absl::Status AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to) = 0;
  virtual absl::Status AddProduct(SparseMatrix left, Matrix right, Transpose transpose,
                                  Matrix to) = 0;
};

// Describes to += scale * map(a, b) with broadcasting. Only `b` may be a single column when `to` is
// wider.
inline ElementWise MappedOver(Map map, Matrix a, Matrix b, Matrix to, float scale = 1) {
  const auto elements = [&](Matrix matrix) {
    return Elements{matrix.data, matrix.rows == to.rows ? matrix.stride : 0,
                    matrix.width == to.width ? size_t{1} : 0};
  };
  return {map, scale, to.rows, to.width, elements(a), elements(b), elements(to)};
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_STREAM_H_
