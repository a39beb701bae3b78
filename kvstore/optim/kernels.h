// The loops over rows. Each picks the CPU's best instructions once a call, and
// has a twin in `plain` that states what it computes.

#ifndef FACTORD_KVSTORE_OPTIM_KERNELS_H_
#define FACTORD_KVSTORE_OPTIM_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

namespace factord::kvstore {

// The update rules, and the state that each keeps after a row's weights.
enum class Rule {
  kSgd,         // None.
  kMomentum,    // A row of velocities.
  kAdam,        // A row of first moments, then one of second moments.
  kAdagrad,     // A row of summed squares.
  kRowAdagrad,  // One summed square.
  kFtrl,        // A row of z, then a row of summed squares.
};

constexpr size_t RecordWidth(Rule rule, size_t width) {
  if (rule == Rule::kSgd) return width;
  if (rule == Rule::kRowAdagrad) return width + 1;
  return rule == Rule::kAdam || rule == Rule::kFtrl ? 3 * width : 2 * width;
}

// The constants of one optimizer step.
struct Step {
  Rule rule = Rule::kSgd;
  float rate = 0;  // With the schedule, lr_mult and Adam's bias correction.
  float decay = 0;
  float rescale = 1;
  float clip = std::numeric_limits<float>::infinity();
  float beta1 = 0;  // Also the momentum.
  float beta2 = 0;
  float epsilon = 0;  // Also FTRL's beta.
  float l1 = 0;
};

// Updates each of `records` in place with its row of `gradients`. A gradient
// that is NaN always leaves a NaN in the record.
void ApplyStep(const Step& step, size_t width, std::span<const float> gradients,
               std::span<float> records);

// Adds row i of `rows` to row positions[i] of `sums`, in order.
void AddRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums);

// Does what AddRows would do to zeros, but `sums` may be unset. The first position must be 0, and
// each later one at most one above the highest before it.
void SumRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums);

// Returns the index of the first NaN or infinity, or values.size().
size_t FindNonFinite(std::span<const float> values);

// The top half of a float's bits.
using Bfloat16 = uint16_t;

// Rounds each finite value stochastically, by adding 16 bits of noise and truncating. Over all keys
// a value's noise is uniform, so the mean result is the value. None becomes infinite. Recovery
// repeats this, so it must never change.
void Narrow(std::span<const float> values, uint32_t key, Bfloat16* out);
inline constexpr uint32_t kNoiseStride = 0x9e3779b9;  // From one value's noise to the next.
inline constexpr uint32_t kSignBit = 0x80000000;
inline constexpr uint32_t kLargestFloatBits = 0x7f7fffff;

void Widen(const Bfloat16* values, std::span<float> out);

namespace plain {

void ApplyStep(const Step& step, size_t width, std::span<const float> gradients,
               std::span<float> records);
void AddRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums);
void SumRows(size_t width, std::span<const float> rows, std::span<const uint32_t> positions,
             std::span<float> sums);
size_t FindNonFinite(std::span<const float> values);
void Narrow(std::span<const float> values, uint32_t key, Bfloat16* out);
void Widen(const Bfloat16* values, std::span<float> out);

}  // namespace plain
}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_OPTIM_KERNELS_H_
