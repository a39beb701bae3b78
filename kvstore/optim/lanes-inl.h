// Building blocks for Highway kernels. This header is compiled once for each
// instruction set, which is what its unusual guard is for.

#if defined(FACTORD_KVSTORE_OPTIM_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef FACTORD_KVSTORE_OPTIM_LANES_INL_H_
#undef FACTORD_KVSTORE_OPTIM_LANES_INL_H_
#else
#define FACTORD_KVSTORE_OPTIM_LANES_INL_H_
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace factord::kvstore::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls visit(d, i) for whole vectors from 0 on, and for what is left of `count`
// with a `d` of one lane.
template <typename Visit>
HWY_INLINE void ForEachVector(size_t count, const Visit& visit) {
  const hn::ScalableTag<float> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) visit(d, i);
  for (; i < count; ++i) visit(hn::CappedTag<float, 1>(), i);
}

// Returns the sum of all lanes of term(d, i), called as by ForEachVector.
template <typename Term>
HWY_INLINE float SumOfVectors(size_t count, const Term& term) {
  const hn::ScalableTag<float> d;
  auto sums = hn::Zero(d);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) sums = hn::Add(sums, term(d, i));
  float sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < count; ++i) sum += hn::GetLane(term(hn::CappedTag<float, 1>(), i));
  return sum;
}

}  // namespace factord::kvstore::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // FACTORD_KVSTORE_OPTIM_LANES_INL_H_
