// The machine's GPUs. Their module is loaded on first use, so that the program starts
// quickly and runs where there is no CUDA.

#ifndef FACTORD_ENGINE_DEVICE_GPU_H_
#define FACTORD_ENGINE_DEVICE_GPU_H_

#include "engine/device/gpu_backend.h"

namespace factord::engine {

// At least one, or why there is none: NOT_FOUND if the machine has none, and another error if it
// may have one that cannot be reached. The answer is the same for the life of the process.
const absl::StatusOr<std::vector<Gpu>>& ListGpus();

absl::StatusOr<std::unique_ptr<Stream>> OpenGpuStream(int index);

// As GpuBackend::CheckAlive.
absl::Status CheckGpuAlive(int index);

// For a program that has a back end linked in. Call it before anything else here.
void UseGpuBackend(const GpuBackend* backend);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_GPU_H_
