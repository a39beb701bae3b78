// Arrays of floats for bulk data, and conversions between floats and their bytes.

#ifndef FACTORD_KVSTORE_BASE_FLOATS_H_
#define FACTORD_KVSTORE_BASE_FLOATS_H_

#include <bit>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace factord::kvstore {

inline constexpr size_t kCacheLine = 64;

void* AllocateOnCacheLine(size_t bytes);
void FreeOnCacheLine(void* data);

// An allocator that starts arrays on a cache line, and does not zero what is about to be written.
template <typename T>
struct BulkAllocator {
  // NOLINTBEGIN(readability-identifier-naming): the standard fixes these names.
  using value_type = T;
  T* allocate(size_t count) { return static_cast<T*>(AllocateOnCacheLine(count * sizeof(T))); }
  void deallocate(T* data, size_t /*count*/) { FreeOnCacheLine(data); }
  void construct(T* /*element*/) {}
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const BulkAllocator&) const = default;
};

// An array of floats in which `Floats(n)` and `resize(n)` leave the new elements unset.
using Floats = std::vector<float, BulkAllocator<float>>;

static_assert(std::endian::native == std::endian::little,
              "files and raw matrices are little-endian, and are read in place");

inline std::string_view AsBytes(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// Views bytes as floats. `bytes` must be aligned for floats, as a std::string's are.
inline std::span<const float> AsFloats(std::string_view bytes) {
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_FLOATS_H_
