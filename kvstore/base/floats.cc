#include "kvstore/base/floats.h"

#include <cstdint>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#endif

namespace factord::kvstore {

// This aligns by hand, since glibc's aligned allocation does not reuse a freed buffer for the next
// of its size. The byte before the data says how far into its block that is.
void* AllocateOnCacheLine(size_t bytes) {
  auto* const block = static_cast<uint8_t*>(::operator new(bytes + kCacheLine));
  const size_t skipped = kCacheLine - reinterpret_cast<uintptr_t>(block) % kCacheLine;
  block[skipped - 1] = static_cast<uint8_t>(skipped);
  ASAN_POISON_MEMORY_REGION(block + skipped + bytes, kCacheLine - skipped);
  return block + skipped;
}

void FreeOnCacheLine(void* data) {
  auto* const start = static_cast<uint8_t*>(data);
  ::operator delete(start - start[-1]);
}

}  // namespace factord::kvstore
