// The machine's GPUs. Their module is loaded on first use, so that the program starts
// quickly and runs where there is no CUDA.

#ifndef FACTORD_ENGINE_DEVICE_GPU_H_
#define FACTORD_ENGINE_DEVICE_GPU_H_

#include "engine/device/gpu_backend.h"

namespace factord::engine {

// Returns at least one GPU. Fails with NOT_FOUND if the machine has none, and with another error if
// it may have one that cannot be reached. The answer is the same for the life of the process.
const absl::StatusOr<std::vector<Gpu>>& ListGpus();

absl::StatusOr<std::unique_ptr<Stream>> OpenGpuStream(int index);

// Calls GpuBackend::CheckAlive on the loaded module.
absl::Status CheckGpuAlive(int index);

// Uses a back end that is linked into the program, in place of the module. Call it before any other
// function here.
void UseGpuBackend(const GpuBackend* backend);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_GPU_H_
