#include "kvstore/table/slab.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "kvstore/base/prefault.h"

namespace factord::kvstore {

void FreeChunk::operator()(void* /*chunk*/) const { munmap(mapping, bytes); }

Chunk AllocateChunk(size_t bytes, bool first) {
  const size_t mapped = bytes + kHugePage;
  void* const mapping =
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();

  char* const chunk =
      static_cast<char*>(mapping) + -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  const size_t small = first ? kMinChunkBytes : 0;
  // Only advice: where it fails, rows are slower to reach and nothing else.
  madvise(chunk, small, MADV_NOHUGEPAGE);
  madvise(chunk + small, bytes - small, MADV_HUGEPAGE);
  if (!first) Prefault::Offer(chunk + kHugePage, bytes - kHugePage);  // The caller needs one now.
  return {chunk, {mapping, mapped}};
}

void MergePages(const Chunk& first, size_t filled_bytes) {
  constexpr int kCollapse = 25;  // Linux 6.1's MADV_COLLAPSE. Older kernels merge later.
  const size_t bytes = std::min(filled_bytes, kMinChunkBytes) / kHugePage * kHugePage;
  madvise(first.get(), bytes, MADV_HUGEPAGE);
  madvise(first.get(), bytes, kCollapse);
}

void ReleaseTail(const Chunk& chunk, size_t kept_bytes) {
  char* const unused = static_cast<char*>(chunk.get()) + kept_bytes;
  const FreeChunk& mapped = chunk.get_deleter();
  const size_t rest = static_cast<char*>(mapped.mapping) + mapped.bytes - unused;
  const size_t skipped = -reinterpret_cast<uintptr_t>(unused) % kHugePage;
  if (skipped < rest) madvise(unused + skipped, rest - skipped, MADV_DONTNEED);
}

}  // namespace factord::kvstore
