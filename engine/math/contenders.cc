#include "engine/math/contenders.h"

#include <array>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/math/contenders.cc"
#include <hwy/foreach_target.h>  // Compiles this file again for each instruction set.
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace factord::engine::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR  // One lane cannot hold a pair of codes.

using plain::FindContenders;

#else

namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kBlockItems>;
using Sums = hn::RebindToSigned<Floats>;
using Pairs = hn::Repartition<int16_t, Sums>;
using Codes = hn::Rebind<int8_t, Pairs>;

HWY_NOINLINE void Report(hn::Vec<Floats> bounds, float threshold, uint32_t query, uint32_t item,
                         std::vector<Contender>& contenders) {
  std::array<float, kBlockItems> lanes{};
  hn::StoreU(bounds, Floats(), lanes.data());
  for (uint32_t i = 0; i < hn::Lanes(Floats()); ++i) {
    if (!(lanes[i] < threshold)) contenders.push_back({query, item + i, lanes[i]});
  }
}

// A few queries share the work of loading and widening each vector of codes.
template <size_t kCount>
void Scan(const CodedItems& items, std::span<const CodedQuery> all, size_t first,
          std::vector<Contender>& contenders) {
  const Floats d;
  std::array<CodedQuery, kCount> queries;
  for (size_t q = 0; q < kCount; ++q) queries[q] = all[first + q];

  for (size_t item = 0; item < items.scales.size(); item += hn::Lanes(d)) {
    hn::Vec<Sums> sums[kCount];
    hn::Vec<Sums> other_sums[kCount];
#pragma GCC unroll 8
    for (size_t q = 0; q < kCount; ++q) sums[q] = other_sums[q] = hn::Zero(Sums());
    const int8_t* codes = &items.codes[CodeIndex(items.width, item, 0)];
    for (size_t column = 0; column < items.width; column += 2, codes += 2 * kBlockItems) {
      if (kCount == 1) __builtin_prefetch(codes + 2048);
      const auto pairs = hn::PromoteTo(Pairs(), hn::LoadU(Codes(), codes));
#pragma GCC unroll 8
      for (size_t q = 0; q < kCount; ++q) {
        int32_t pair = 0;
        std::memcpy(&pair, queries[q].codes + column, sizeof(pair));
        sums[q] = hn::ReorderWidenMulAccumulate(
            Sums(), pairs, hn::BitCast(Pairs(), hn::Set(Sums(), pair)), sums[q], other_sums[q]);
      }
    }

    const auto scales = hn::LoadU(d, &items.scales[item]);
    const auto errors = hn::LoadU(d, &items.errors[item]);
    const auto biases = items.biases.empty() ? hn::Zero(d) : hn::LoadU(d, &items.biases[item]);
#pragma GCC unroll 8
    for (size_t q = 0; q < kCount; ++q) {
      const auto dots = hn::ConvertTo(d, hn::RearrangeToOddPlusEven(sums[q], other_sums[q]));
      const auto bounds = hn::MulAdd(hn::Mul(dots, hn::Set(d, queries[q].scale)), scales,
                                     hn::MulAdd(errors, hn::Set(d, queries[q].length), biases));
      if (HWY_LIKELY(hn::AllTrue(d, hn::Lt(bounds, hn::Set(d, queries[q].threshold))))) continue;
      Report(bounds, queries[q].threshold, first + q, item, contenders);
    }
  }
}

}  // namespace

void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders) {
  constexpr size_t kAtOnce = 8;
  size_t q = 0;
  for (; q + kAtOnce <= queries.size(); q += kAtOnce) Scan<kAtOnce>(items, queries, q, contenders);
  for (; q < queries.size(); ++q) Scan<1>(items, queries, q, contenders);
}

#endif  // HWY_TARGET == HWY_SCALAR

}  // namespace factord::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factord::engine {

HWY_EXPORT(FindContenders);
void FindContenders(const CodedItems& items, std::span<const CodedQuery> queries,
                    std::vector<Contender>& contenders) {
  HWY_DYNAMIC_DISPATCH(FindContenders)(items, queries, contenders);
}

}  // namespace factord::engine
#endif  // HWY_ONCE
