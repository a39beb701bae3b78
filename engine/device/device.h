// The interface through which ops compute on a CPU or a GPU.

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

// One stream of work on a device. Work runs in order but may be asynchronous, so a failure shows at
// the next Wait. After a failure the device ignores all work.
//
// A method named Add... adds its result to `to`, and does nothing if that is empty.
// Not thread-safe.
class Device {
 public:
  // Opens a stream on `id`, or on the CPU if `id` is a GPU that has been lost.
  static absl::StatusOr<std::unique_ptr<Device>> Open(DeviceId id);

  DeviceId id() const { return id_; }

  Matrix Zeros(size_t rows, size_t width);
  Matrix Upload(std::span<const float> values, size_t width);
  SparseMatrix Upload(const SparseRows& rows);

  // Starts a copy to the host. `to` is filled by the end of the next Wait.
  void Download(Matrix from, std::span<float> to);

  // Waits for all queued work, and returns its first error. That is UNAVAILABLE if the GPU has been
  // lost, since a new Device can do the work again.
  absl::Status Wait();

  // Returns true if the device has not failed, and has been given no work since the last Wait.
  bool idle() const { return status_.ok() && !busy_since_; }

  // Release frees every matrix made since `mark` was taken. The device must be idle.
  size_t mark() const { return allocations_; }
  void Release(size_t mark);

  // Adds scale * map(a, b). A single row of `a` or `b` is broadcast over all rows, and a single
  // column of `b` over all columns. Only these two methods accept a view made by Matrix::Columns.
  void AddMapped(Map map, Matrix a, Matrix b, Matrix to, float scale = 1);
  void Add(Matrix from, Matrix to, float scale = 1) {
    AddMapped(Map::kFirst, from, from, to, scale);
  }

  // Adds the sum of all rows to the single row `to`.
  void AddRowSum(Matrix from, Matrix to);

  // Adds a[i] · b[i] to to[i], for each row i.
  void AddRowDots(Matrix a, Matrix b, Matrix to);
  void AddRowDots(PickedRows a, PickedRows b, Matrix to);

  // Adds scales[i] * from[i] to to[i], for each row i.
  void AddScaledRows(Matrix scales, PickedRows from, PickedRows to);

  // Adds the matrix product. If `left` is sparse, `right` cannot be transposed.
  void AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to);
  void AddProduct(SparseMatrix left, Matrix right, Transpose transpose, Matrix to);

 private:
  Device(DeviceId id, std::unique_ptr<Stream> stream) : id_(id), stream_(std::move(stream)) {}

  void MarkBusy();

  // Both return null if they fail, or if there are no elements.
  template <typename T>
  T* Allocate(size_t count);
  template <typename T>
  T* CopyIn(std::span<const T> values);

  // Returns false if the work should be skipped: `to` is empty or the device has failed. An operand
  // in another device's memory is such a failure.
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
