// Storage for tables, in large chunks that come straight from the system.

#ifndef FACTORD_KVSTORE_TABLE_SLAB_H_
#define FACTORD_KVSTORE_TABLE_SLAB_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace factord::kvstore {

inline constexpr size_t kHugePage = size_t{2} << 20;

// Chunks are at least this large. Pages of one that are never written cost nothing.
inline constexpr size_t kMinChunkBytes = size_t{8} << 20;

struct FreeChunk {
  void operator()(void* chunk) const;

  void* mapping;  // It holds the chunk, with room to align that.
  size_t bytes;
};
using Chunk = std::unique_ptr<void, FreeChunk>;

// Allocates uninitialized memory on huge pages, where the system has them. Chunks bypass the heap,
// so a freed one goes back to the system at once.
//
// A `first` chunk begins with kMinChunkBytes of small pages. A huge page takes all its memory at
// the first write, so a small table would use several times what its size counts for.
Chunk AllocateChunk(size_t bytes, bool first);

// Merges those small pages into huge ones, as far as they lie within `filled_bytes`.
void MergePages(const Chunk& first, size_t filled_bytes);

// Hands the huge pages that lie wholly past the first `kept_bytes` back to the system. They can
// still be written.
void ReleaseTail(const Chunk& chunk, size_t kept_bytes);

// An array that grows a chunk at a time, so its items never move. Each item is
// `stride` uninitialized Ts.
template <typename T>
class Slab {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit Slab(size_t stride = 1)
      : stride_(stride), shift_(std::bit_width((kMinChunkBytes - 1) / (stride * sizeof(T)))) {}

  T* operator[](size_t index) { return Address(index); }
  const T* operator[](size_t index) const { return Address(index); }
  size_t size() const { return size_; }
  size_t item_bytes() const { return stride_ * sizeof(T); }
  size_t bytes() const { return size_ * item_bytes(); }

  T* Append() {
    if (size_ == chunks_.size() << shift_) {
      chunks_.push_back(AllocateChunk(item_bytes() << shift_, chunks_.empty()));
    }
    if (NextFillsSmallPages()) MergePages(chunks_.front(), bytes() + item_bytes());
    return Address(size_++);
  }

  // Drops the last item. Memory goes back to the system once a huge page's worth is unused, so a
  // size that wavers costs no system calls.
  void PopBack() {
    peak_ = std::max(peak_, size_--);
    if ((peak_ - size_) * item_bytes() < kHugePage) return;
    peak_ = size_;
    const size_t in_last_chunk = size_ & ((size_t{1} << shift_) - 1);
    chunks_.resize((size_ >> shift_) + (in_last_chunk > 0 ? 1 : 0));
    if (in_last_chunk > 0) ReleaseTail(chunks_.back(), in_last_chunk * item_bytes());
  }

 private:
  // Says whether the next item is the first to complete a huge page's worth of them.
  bool NextFillsSmallPages() const {
    return bytes() < kMinChunkBytes && bytes() % kHugePage + item_bytes() >= kHugePage &&
           size_ >= peak_;
  }

  T* Address(size_t index) const {
    const size_t offset = index & ((size_t{1} << shift_) - 1);
    return static_cast<T*>(chunks_[index >> shift_].get()) + offset * stride_;
  }

  size_t stride_;
  size_t shift_;  // A chunk holds 2^shift_ items.
  size_t size_ = 0;
  size_t peak_ = 0;  // The largest size since memory last went back.
  std::vector<Chunk> chunks_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_SLAB_H_
