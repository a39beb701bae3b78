#ifndef FACTORD_ENGINE_DEVICE_CUDA_ARENA_H_
#define FACTORD_ENGINE_DEVICE_CUDA_ARENA_H_

#include <absl/status/statusor.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace factord::engine::cuda {

// A stack allocator for the current GPU's memory, or for pinned host memory. CUDA's own allocation
// stalls the whole GPU, so the arena keeps its blocks, and work that repeats allocates nothing.
class Arena {
 public:
  enum class Kind { kDevice, kPinned };

  // A position in the stack, to which Rewind can return.
  struct Mark {
    size_t block = 0;
    size_t used = 0;
  };

  explicit Arena(Kind kind) : kind_(kind) {}

  absl::StatusOr<std::byte*> Allocate(size_t bytes);

  Mark mark() const { return top_; }
  void Rewind(Mark mark) { top_ = mark; }

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };

  absl::Status AddBlock(size_t bytes);

  const Kind kind_;
  std::vector<Block> blocks_;
  size_t capacity_ = 0;
  Mark top_;
};

}  // namespace factord::engine::cuda

#endif  // FACTORD_ENGINE_DEVICE_CUDA_ARENA_H_
