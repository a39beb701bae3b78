#include "engine/device/cpu.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/math/blas.h"
#include "engine/math/kernels.h"
#include "kvstore/base/floats.h"

namespace factord::engine {
namespace {

std::span<float> Values(Matrix matrix) { return {matrix.data, matrix.size()}; }
float* Row(Matrix matrix, size_t row) { return matrix.data + row * matrix.stride; }
float* Row(PickedRows picked, size_t row) { return Row(picked.rows, picked.picks.columns[row]); }

void AddScaled(float scale, const float* from, float* to, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] += scale * from[i];
}

// With the map fixed and the columns adjacent, the compiler vectorizes these loops.
template <Map kMap>
void AddMappedRows(const ElementWise& work) {
  const float scale = work.scale;
  for (size_t row = 0; row < work.rows; ++row) {
    const float* const a = &work.a.At(row, 0);
    const float* const b = &work.b.At(row, 0);
    float* const to = &work.to.At(row, 0);
    if (work.b.column_step == 0) {
      const float only = *b;
      for (size_t i = 0; i < work.width; ++i) to[i] += scale * Evaluate(kMap, a[i], only);
    } else {
      for (size_t i = 0; i < work.width; ++i) to[i] += scale * Evaluate(kMap, a[i], b[i]);
    }
  }
}

template <size_t... kIndexes>
constexpr auto LoopsByMap(std::index_sequence<kIndexes...> /*indexes*/) {
  return std::array{&AddMappedRows<static_cast<Map>(kIndexes)>...};
}

class CpuStream final : public Stream {
 public:
  absl::StatusOr<void*> Allocate(size_t bytes) override {
    return memory_.emplace_back(bytes).data();
  }

  void Release(size_t kept) override { memory_.resize(kept); }

  absl::Status Clear(void* memory, size_t bytes) override {
    std::memset(memory, 0, bytes);
    return absl::OkStatus();
  }

  absl::Status CopyIn(std::span<const std::byte> from, void* to) override {
    std::memcpy(to, from.data(), from.size());
    return absl::OkStatus();
  }

  absl::Status CopyOut(const void* from, std::span<std::byte> to) override {
    std::memcpy(to.data(), from, to.size());
    return absl::OkStatus();
  }

  absl::Status Wait() override { return absl::OkStatus(); }

  absl::Status AddMapped(const ElementWise& work) override {
    static constexpr auto kLoops = LoopsByMap(std::make_index_sequence<kMaps>());
    kLoops[static_cast<size_t>(work.map)](work);
    return absl::OkStatus();
  }

  absl::Status AddRowSum(Matrix from, Matrix to) override {
    for (size_t row = 0; row < from.rows; ++row) AddScaled(1, Row(from, row), to.data, to.width);
    return absl::OkStatus();
  }

  absl::Status AddRowDots(Matrix a, Matrix b, Matrix to) override {
    engine::AddRowDots(a.width, Values(a), Values(b), Values(to));
    return absl::OkStatus();
  }

  absl::Status AddRowDots(PickedRows a, PickedRows b, Matrix to) override {
    const size_t width = a.rows.width;
    for (size_t i = 0; i < to.rows; ++i) {
      engine::AddRowDots(width, {Row(a, i), width}, {Row(b, i), width}, {Row(to, i), 1});
    }
    return absl::OkStatus();
  }

  absl::Status AddScaledRows(Matrix scales, PickedRows from, PickedRows to) override {
    for (size_t i = 0; i < scales.rows; ++i) {
      AddScaled(*Row(scales, i), Row(from, i), Row(to, i), to.rows.width);
    }
    return absl::OkStatus();
  }

  absl::Status AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to) override {
    const auto flag = [&](Transpose side) { return transpose == side ? CblasTrans : CblasNoTrans; };
    const auto count = [](size_t value) { return static_cast<int>(value); };
    const size_t inner = transpose == Transpose::kLeft ? left.rows : left.width;
    cblas_sgemm(CblasRowMajor, flag(Transpose::kLeft), flag(Transpose::kRight), count(to.rows),
                count(to.width), count(inner), 1, left.data, count(left.stride), right.data,
                count(right.stride), 1, to.data, count(to.stride));
    return absl::OkStatus();
  }

  absl::Status AddProduct(SparseMatrix left, Matrix right, Transpose transpose,
                          Matrix to) override {
    const bool scatter = transpose == Transpose::kLeft;
    for (size_t row = 0; row < left.rows; ++row) {
      for (int32_t i = left.offsets[row]; i < left.offsets[row + 1]; ++i) {
        const size_t column = left.columns[i];
        AddScaled(left.weights[i], Row(right, scatter ? row : column),
                  Row(to, scatter ? column : row), to.width);
      }
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::vector<std::byte, kvstore::BulkAllocator<std::byte>>> memory_;
};

}  // namespace

std::unique_ptr<Stream> OpenCpuStream() {
  KeepBlasOnOneThread();
  return std::make_unique<CpuStream>();
}

}  // namespace factord::engine
