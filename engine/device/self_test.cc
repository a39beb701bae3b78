#include "engine/device/self_test.h"

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "engine/device/device.h"
#include "engine/device/fallback.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using Results = std::map<std::string, std::vector<float>>;

// The sizes all differ, so that a mix-up of rows and columns shows.
constexpr int kRows = 37;
constexpr int kWidth = 19;
constexpr int kUnits = 5;

Matrix Wave(Device& device, size_t rows, size_t width, float frequency) {
  std::vector<float> values(rows * width);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(frequency * static_cast<float>(i));
  return device.Upload(values, width);
}

SparseMatrix SomeBags(Device& device) {
  SparseRows bags{.width = kUnits};
  for (int row = 0; row < kRows; ++row) {
    for (int i = 0; i < row % 4; ++i) {
      bags.columns.push_back((row + i) % kUnits);
      bags.weights.push_back(static_cast<float>(i) - 0.5F);
    }
    bags.offsets.push_back(static_cast<int32_t>(bags.columns.size()));
  }
  return device.Upload(bags);
}

absl::StatusOr<Results> Compute(DeviceId id) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Open(id));
  const Matrix x = Wave(*device, kRows, kWidth, 1);
  const Matrix y = Wave(*device, kRows, kWidth, 2);
  const Matrix w = Wave(*device, kUnits, kWidth, 3);
  const Matrix z = Wave(*device, kRows, kUnits, 4);
  const SparseMatrix bags = SomeBags(*device);

  std::map<std::string, Matrix> outputs;
  const auto to = [&](const std::string& name, size_t rows, size_t width) {
    return outputs[name] = device->Zeros(rows, width);
  };
  for (size_t map = 0; map < kMaps; ++map) {
    device->AddMapped(static_cast<Map>(map), x, y, to(fmt::format("map {}", map), kRows, kWidth));
  }
  device->AddRowSum(x, to("row sum", 1, kWidth));
  device->AddRowDots(x, y, to("row dots", kRows, 1));
  device->AddProduct(z, w, Transpose::kNeither, to("A·B", kRows, kWidth));
  device->AddProduct(z, x, Transpose::kLeft, to("Aᵀ·B", kUnits, kWidth));
  device->AddProduct(x, w, Transpose::kRight, to("A·Bᵀ", kRows, kUnits));
  device->AddProduct(bags, w, Transpose::kNeither, to("sparse A·B", kRows, kWidth));
  device->AddProduct(bags, x, Transpose::kLeft, to("sparse Aᵀ·B", kUnits, kWidth));

  Results results;
  for (const auto& [name, matrix] : outputs) {
    results[name].resize(matrix.size());
    device->Download(matrix, results[name]);
  }
  RETURN_IF_ERROR(device->Wait());
  return results;
}

}  // namespace

absl::Status RunSelfTest(DeviceId id) {
  ASSIGN_OR_RETURN(const Results expected, Compute(DeviceId()));
  const absl::StatusOr<Results> actual = Compute(id);
  // The results would be those of the CPU that stands in.
  if (const auto loss = LossOf(id)) return Internal("{}", loss->message);
  RETURN_IF_ERROR(actual.status());
  for (const auto& [name, values] : *actual) {
    for (size_t i = 0; i < values.size(); ++i) {
      const float wanted = expected.at(name)[i];
      if (std::abs(values[i] - wanted) <= 1e-4F) continue;
      return Internal("{}: element {} of its {} is {}, and the CPU's is {}", id.ToString(), i, name,
                      values[i], wanted);
    }
  }
  return absl::OkStatus();
}

}  // namespace factord::engine
