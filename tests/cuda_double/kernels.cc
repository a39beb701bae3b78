// Runs the back end's own kernel, one thread after another.

#include "tests/cuda_double/machine.h"

namespace {

// NOLINTBEGIN(readability-identifier-naming): CUDA's built-in variables.
thread_local dim3 gridDim, blockDim, blockIdx, threadIdx;
// NOLINTEND(readability-identifier-naming)

}  // namespace

#include "engine/device/cuda/kernels.cu"

using factord::engine::Elements;
using factord::engine::ElementWise;
using namespace factord::cuda_double;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  const Call call;
  if (call.fails || !IsUsable(stream)) return Call::Error(cudaErrorInvalidResourceHandle);
  if (grid.x == 0 || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
  stream->queue.emplace_back([=, work = *static_cast<ElementWise*>(arguments[0])]() mutable {
    for (Elements* matrix : {&work.a, &work.b, &work.to}) {
      const size_t last =
          (work.rows - 1) * matrix->row_step + (work.width - 1) * matrix->column_step;
      matrix->data = Reach(matrix->data, last + 1);
    }
    gridDim = grid;
    blockDim = block;
    // Backwards, since no order is promised.
    for (blockIdx.x = grid.x; blockIdx.x-- > 0;) {
      for (threadIdx.x = block.x; threadIdx.x-- > 0;) {
        reinterpret_cast<void (*)(ElementWise)>(const_cast<void*>(kernel))(work);
      }
    }
  });
  return cudaSuccess;
}
