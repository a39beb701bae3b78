#ifndef FACTORD_ENGINE_DEVICE_DEVICE_H_
#define FACTORD_ENGINE_DEVICE_DEVICE_H_

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/device/device_id.h"
#include "engine/device/stream.h"

namespace factord::engine {

// A SparseMatrix in host memory.
struct SparseRows {
  size_t width = 0;
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<float> weights;

  size_t rows() const { return offsets.size() - 1; }
};

// One stream of a device. Work happens in order but perhaps later, so a failure shows at
// the next Wait. From then on the device does nothing more.
//
// A method named Add... adds its result to `to`, and does nothing if that is empty.
// Not thread-safe.
class Device {
 public:
  // For a GPU that is lost, it opens the CPU.
  static absl::StatusOr<std::unique_ptr<Device>> Open(DeviceId id);

  DeviceId id() const { return id_; }

  Matrix Zeros(size_t rows, size_t width);
  Matrix Upload(std::span<const float> values, size_t width);
  SparseMatrix Upload(const SparseRows& rows);

  // `to` is filled by the end of the next Wait.
  void Download(Matrix from, std::span<float> to);

  // UNAVAILABLE if the GPU has been lost, since the work can be done again on a new Device.
  absl::Status Wait();

  // Whether it is sound, and has been given no work since the last Wait.
  bool idle() const { return status_.ok() && !busy_since_; }

  // Frees all the matrices but those made before `mark`. It must be idle.
  size_t mark() const { return allocations_; }
  void Release(size_t mark);

  // scale * map(a, b). One row of `a` or `b` goes with every row, and one column of `b`
  // with every column. Only here may a matrix be some Columns of another.
  void AddMapped(Map map, Matrix a, Matrix b, Matrix to, float scale = 1);
  void Add(Matrix from, Matrix to, float scale = 1) {
    AddMapped(Map::kFirst, from, from, to, scale);
  }

  // The sum of all rows, into one.
  void AddRowSum(Matrix from, Matrix to);

  // to[i] += a[i] · b[i].
  void AddRowDots(Matrix a, Matrix b, Matrix to);
  void AddRowDots(PickedRows a, PickedRows b, Matrix to);

  // to[i] += scales[i] * from[i].
  void AddScaledRows(Matrix scales, PickedRows from, PickedRows to);

  // The matrix product. Beside a sparse matrix, the right one cannot be transposed.
  void AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to);
  void AddProduct(SparseMatrix left, Matrix right, Transpose transpose, Matrix to);

 private:
  Device(DeviceId id, std::unique_ptr<Stream> stream) : id_(id), stream_(std::move(stream)) {}

  void MarkBusy();

  // Null if it fails, or if there is nothing to hold.
  template <typename T>
  T* Allocate(size_t count);
  template <typename T>
  T* CopyIn(std::span<const T> values);

  // Whether work on these is to be done.
  template <typename... Others>
  bool Accepts(Matrix to, const Others&... others);

  const DeviceId id_;
  const std::unique_ptr<Stream> stream_;
  absl::Status status_;
  size_t allocations_ = 0;
  std::optional<std::chrono::steady_clock::time_point> busy_since_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_DEVICE_H_
