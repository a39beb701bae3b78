#include "engine/device/cuda/arena.h"

#include <algorithm>

#include "engine/device/cuda/calls.h"

namespace factord::engine::cuda {
namespace {

// This is cudaMalloc's own alignment, so cuBLAS and cuSPARSE need no more.
constexpr size_t kAlignment = 256;
constexpr size_t kSmallestBlock = size_t{1} << 20;

}  // namespace

absl::Status Arena::AddBlock(size_t bytes) {
  void* memory = nullptr;
  if (kind_ == Kind::kDevice) {
    RETURN_IF_ERROR(FACTORD_CUDA(cudaMalloc, &memory, bytes));
    blocks_.push_back({Owned<void*, cudaFree>(memory), bytes});
  } else {
    RETURN_IF_ERROR(FACTORD_CUDA(cudaMallocHost, &memory, bytes));
    blocks_.push_back({Owned<void*, cudaFreeHost>(memory), bytes});
  }
  capacity_ += bytes;
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> Arena::Allocate(size_t bytes) {
  bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  while (top_.block < blocks_.size() && top_.used + bytes > blocks_[top_.block].bytes) {
    top_ = {top_.block + 1, 0};
  }
  if (top_.block == blocks_.size()) {
    // Doubling keeps the blocks few. When memory is short, a smaller block has to do.
    const size_t generous = std::max({bytes, capacity_, kSmallestBlock});
    absl::Status added = AddBlock(generous);
    if (absl::IsResourceExhausted(added) && bytes < generous) added = AddBlock(bytes);
    RETURN_IF_ERROR(added);
  }
  std::byte* const memory = static_cast<std::byte*>(blocks_[top_.block].memory.get()) + top_.used;
  top_.used += bytes;
  return memory;
}

}  // namespace factord::engine::cuda
