#include "kvstore/optim/initializer.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kvstore/base/bounds.h"

namespace factord::kvstore {
namespace {

// Maps the low 24 bits to a number strictly between 0 and 1.
double Unit(uint64_t bits) { return (static_cast<double>(bits & 0xffffff) + 0.5) / 0x1000000; }

}  // namespace

absl::StatusOr<v1::Initializer> ResolveInitializer(v1::Initializer initializer,
                                                   uint64_t default_seed) {
  if (!initializer.has_seed()) initializer.set_seed(default_seed);
  if (initializer.distribution_case() == v1::Initializer::DISTRIBUTION_NOT_SET) {
    initializer.set_constant(0);
  }
  RETURN_IF_ERROR(CheckBetween("initializer.constant", initializer.constant(), -kLargestSetting));
  RETURN_IF_ERROR(CheckBetween("initializer.uniform", initializer.uniform(), 0));
  RETURN_IF_ERROR(CheckBetween("initializer.normal", initializer.normal(), 0));
  return initializer;
}

InitialRows::InitialRows(const v1::Initializer& resolved, std::string_view table)
    : initializer_(resolved),
      seed_(XXH3_64bits_withSeed(table.data(), table.size(), resolved.seed())) {}

void InitialRows::Fill(Id id, std::span<float> row) const {
  auto next_bits = [state = id.Hash(seed_)]() mutable { return Mix(state += 0x9e3779b97f4a7c15); };
  if (initializer_.has_uniform()) {
    const double bound = initializer_.uniform();
    for (float& value : row) value = static_cast<float>(bound * (2 * Unit(next_bits()) - 1));
  } else if (initializer_.has_normal()) {
    for (float& value : row) {  // The Box-Muller transform.
      const uint64_t bits = next_bits();
      const double radius = initializer_.normal() * std::sqrt(-2 * std::log(Unit(bits)));
      value = static_cast<float>(radius * std::cos(2 * std::numbers::pi * Unit(bits >> 32)));
    }
  } else {
    std::ranges::fill(row, static_cast<float>(initializer_.constant()));
  }
}

}  // namespace factord::kvstore
