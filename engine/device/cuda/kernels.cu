// The CUDA test double compiles this file as plain C++, so it has no <<<...>>>.

#include "engine/device/cuda/kernels.h"

namespace factord::engine::cuda {
namespace {

constexpr size_t kThreads = 256;
constexpr size_t kMaxBlocks = 1024;

__global__ void AddMapped(ElementWise work) {
  const size_t first = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const size_t step = size_t{gridDim.x} * blockDim.x;
  for (size_t i = first; i < work.rows * work.width; i += step) {
    const size_t row = i / work.width;
    const size_t column = i % work.width;
    work.to.At(row, column) +=
        work.scale * Evaluate(work.map, work.a.At(row, column), work.b.At(row, column));
  }
}

}  // namespace

cudaError_t LaunchElementWise(ElementWise work, cudaStream_t stream) {
  const size_t blocks = (work.rows * work.width + kThreads - 1) / kThreads;
  void* arguments[] = {&work};
  return cudaLaunchKernel(reinterpret_cast<const void*>(&AddMapped),
                          dim3(blocks < kMaxBlocks ? blocks : kMaxBlocks), dim3(kThreads),
                          arguments, /*sharedMem=*/0, stream);
}

}  // namespace factord::engine::cuda
