#include <algorithm>
#include <bit>
#include <cmath>

#include "kvstore/optim/kernels.h"

namespace factord::kvstore::plain {
namespace {

float Clip(const Step& step, float value) { return std::clamp(value, -step.clip, step.clip); }

// Updates element i of `record`.
void StepElement(const Step& step, size_t width, size_t i, float gradient, float* record) {
  float& w = record[i];
  const float c = Clip(step, step.rescale * gradient);
  switch (step.rule) {
    case Rule::kSgd:
      w -= step.rate * (c + step.decay * w);
      break;
    case Rule::kMomentum: {
      float& m = record[width + i];
      m = step.beta1 * m - step.rate * (c + step.decay * w);
      w += m;
      break;
    }
    case Rule::kAdam: {
      float& m = record[width + i];
      float& v = record[2 * width + i];
      const float a = Clip(step, step.rescale * gradient + step.decay * w);
      m = step.beta1 * m + (1 - step.beta1) * a;
      v = step.beta2 * v + (1 - step.beta2) * a * a;
      w -= step.rate * m / (std::sqrt(v) + step.epsilon);
      break;
    }
    case Rule::kAdagrad: {
      float& h = record[width + i];
      h += c * c;
      w -= step.rate * (c / std::sqrt(h + step.epsilon) + step.decay * w);
      break;
    }
    case Rule::kRowAdagrad:
      w -= step.rate * c / std::sqrt(record[width] + step.epsilon);
      break;
    case Rule::kFtrl: {
      if (step.rate == 0) break;  // The rule divides by it.
      float& z = record[width + i];
      float& n = record[2 * width + i];
      z += c - (std::sqrt(n + c * c) - std::sqrt(n)) * w / step.rate;
      n += c * c;
      const float divisor = (step.epsilon + std::sqrt(n)) / step.rate + step.decay;
      w = std::abs(z) > step.l1 ? (std::copysign(step.l1, z) - z) / divisor : 0;
      break;
    }
  }
}

}  // namespace

void ApplyStep(const Step& step, size_t width, std::span<const float> gradients,
               std::span<float> records) {
  for (size_t row = 0; row < gradients.size() / width; ++row) {
    const std::span<const float> gradient = gradients.subspan(row * width, width);
    float* const record = &records[row * RecordWidth(step.rule, width)];
    if (step.rule == Rule::kRowAdagrad) {
      for (const float element : gradient) {
        const float c = Clip(step, step.rescale * element);
        record[width] += c * c / static_cast<float>(width);
      }
    }
    for (size_t i = 0; i < width; ++i) StepElement(step, width, i, gradient[i], record);
  }
}

void AddRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums) {
  for (size_t row = 0; row < positions.size(); ++row) {
    for (size_t i = 0; i < width; ++i) sums[positions[row] * width + i] += rows[row * width + i];
  }
}

void SumRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums) {
  std::ranges::fill(sums, 0);
  plain::AddRows(width, rows, positions, sums);
}

size_t FindNonFinite(std::span<const float> values) {
  return std::ranges::find_if(values, [](float value) { return !std::isfinite(value); }) -
         values.begin();
}

void Narrow(std::span<const float> values, uint32_t key, Bfloat16* out) {
  for (uint32_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    const uint32_t noise = (key + i * kNoiseStride) >> 16;
    const uint32_t magnitude = std::min((bits & ~kSignBit) + noise, kLargestFloatBits);
    out[i] = ((bits & kSignBit) | magnitude) >> 16;
  }
}

void Widen(const Bfloat16* values, std::span<float> out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = std::bit_cast<float>(uint32_t{values[i]} << 16);
}

}  // namespace factord::kvstore::plain
