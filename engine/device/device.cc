#include "engine/device/device.h"

#include "engine/device/cpu.h"
#include "engine/device/fallback.h"
#include "engine/device/gpu.h"
#include "engine/device/traffic.h"
#include "status/errors.h"

namespace factord::engine {

absl::StatusOr<std::unique_ptr<Device>> Device::Open(DeviceId id) {
  if (IsLost(id)) return Open(DeviceId());
  absl::StatusOr<std::unique_ptr<Stream>> stream =
      id.gpu ? OpenGpuStream(id.index) : OpenCpuStream();
  if (stream.ok()) return std::unique_ptr<Device>(new Device(id, *std::move(stream)));
  if (DetectLoss(id)) return Open(DeviceId());
  return Within(id.ToString(), stream.status());
}

void Device::MarkBusy() {
  if (!busy_since_) busy_since_ = std::chrono::steady_clock::now();
}

template <typename T>
T* Device::Allocate(size_t count) {
  if (count == 0 || !status_.ok()) return nullptr;
  MarkBusy();
  const absl::StatusOr<void*> memory = stream_->Allocate(count * sizeof(T));
  status_ = memory.status();
  ++allocations_;
  return static_cast<T*>(memory.value_or(nullptr));
}

template <typename T>
T* Device::CopyIn(std::span<const T> values) {
  T* const memory = Allocate<T>(values.size());
  if (memory == nullptr) return nullptr;
  status_ = stream_->CopyIn(std::as_bytes(values), memory);
  TrafficOf(id_).in += values.size_bytes();
  return memory;
}

template <typename... Others>
bool Device::Accepts(Matrix to, const Others&... others) {
  if (to.size() == 0 || !status_.ok()) return false;
  MarkBusy();
  if (to.owner == stream_.get() && ((others.owner == stream_.get()) && ...)) return true;
  status_ = Internal("it was given another device's memory");
  return false;
}

Matrix Device::Zeros(size_t rows, size_t width) {
  const Matrix zeros{Allocate<float>(rows * width), rows, width, width, stream_.get()};
  if (Accepts(zeros)) status_ = stream_->Clear(zeros.data, zeros.size() * sizeof(float));
  return zeros;
}

Matrix Device::Upload(std::span<const float> values, size_t width) {
  return {CopyIn(values), values.size() / width, width, width, stream_.get()};
}

SparseMatrix Device::Upload(const SparseRows& rows) {
  return {CopyIn<int32_t>(rows.offsets),
          CopyIn<int32_t>(rows.columns),
          CopyIn<float>(rows.weights),
          rows.rows(),
          rows.width,
          rows.columns.size(),
          stream_.get()};
}

void Device::Download(Matrix from, std::span<float> to) {
  if (!Accepts(from)) return;
  status_ = stream_->CopyOut(from.data, std::as_writable_bytes(to));
  TrafficOf(id_).out += to.size_bytes();
}

absl::Status Device::Wait() {
  if (status_.ok() && busy_since_) {
    status_ = stream_->Wait();
    const auto busy = std::chrono::steady_clock::now() - *busy_since_;
    TrafficOf(id_).nanoseconds += busy / std::chrono::nanoseconds(1);
  }
  busy_since_.reset();
  if (status_.ok()) return status_;
  if (!DetectLoss(id_)) return Within(id_.ToString(), status_);
  return Unavailable("{}; send the request again", LossOf(id_).value_or(CpuFallback()).message);
}

void Device::Release(size_t mark) {
  stream_->Release(mark);
  allocations_ = mark;
}

void Device::AddMapped(Map map, Matrix a, Matrix b, Matrix to, float scale) {
  if (Accepts(to, a, b)) status_ = stream_->AddMapped(MappedOver(map, a, b, to, scale));
}

void Device::AddRowSum(Matrix from, Matrix to) {
  if (Accepts(to, from)) status_ = stream_->AddRowSum(from, to);
}

void Device::AddRowDots(Matrix a, Matrix b, Matrix to) {
  if (Accepts(to, a, b)) status_ = stream_->AddRowDots(a, b, to);
}

void Device::AddRowDots(PickedRows a, PickedRows b, Matrix to) {
  if (Accepts(to, a.picks, a.rows, b.picks, b.rows)) status_ = stream_->AddRowDots(a, b, to);
}

void Device::AddScaledRows(Matrix scales, PickedRows from, PickedRows to) {
  if (Accepts(to.rows, to.picks, scales, from.picks, from.rows)) {
    status_ = stream_->AddScaledRows(scales, from, to);
  }
}

void Device::AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to) {
  if (Accepts(to, left, right)) status_ = stream_->AddProduct(left, right, transpose, to);
}

void Device::AddProduct(SparseMatrix left, Matrix right, Transpose transpose, Matrix to) {
  if (left.entries > 0 && Accepts(to, left, right)) {
    status_ = stream_->AddProduct(left, right, transpose, to);
  }
}

}  // namespace factord::engine
