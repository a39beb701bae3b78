// The rules by which the CPU takes over work that was meant for a GPU. Every function is
// thread-safe.

#ifndef FACTORD_ENGINE_DEVICE_FALLBACK_H_
#define FACTORD_ENGINE_DEVICE_FALLBACK_H_

#include <functional>
#include <optional>
#include <string>

#include "engine/device/device_id.h"

namespace factord::engine {

struct CpuFallback {
  std::string reason;   // For a metric: "unreachable", "self_test", "memory" or "lost".
  std::string message;  // For a person.
};

// Registers `warn`, which is called once with each distinct message.
void WarnOfCpuFallbacks(std::function<void(const std::string&)> warn);

struct AutoDevice {
  DeviceId id;
  std::optional<CpuFallback> fallback;  // Absent also if the machine has no GPU.
};

// Resolves "auto" to gpu:0 if that passes its self-test, and otherwise to the CPU.
AutoDevice ChooseAutoDevice();

// A GPU is lost once it has met an error that CUDA repeats for the life of the process. The CPU
// then stands in for it. Call DetectLoss after a failure, to probe the device. IsLost and LossOf
// only report what it has found.
bool DetectLoss(DeviceId id);
bool IsLost(DeviceId id);
std::optional<CpuFallback> LossOf(DeviceId id);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_FALLBACK_H_
