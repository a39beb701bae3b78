#ifndef FACTORD_ENGINE_DEVICE_CPU_H_
#define FACTORD_ENGINE_DEVICE_CPU_H_

#include <memory>

#include "engine/device/stream.h"

namespace factord::engine {

// Opens a stream that computes at once, on the calling thread, in memory of its own.
std::unique_ptr<Stream> OpenCpuStream();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_CPU_H_
