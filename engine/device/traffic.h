#ifndef FACTORD_ENGINE_DEVICE_TRAFFIC_H_
#define FACTORD_ENGINE_DEVICE_TRAFFIC_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "engine/device/device_id.h"

namespace factord::engine {

// Counters for one device: the bytes that this process has copied to and from it, and how long its
// streams were busy.
struct Traffic {
  std::atomic<uint64_t> in = 0;
  std::atomic<uint64_t> out = 0;
  std::atomic<uint64_t> nanoseconds = 0;
};

inline Traffic& TrafficOf(DeviceId id) {
  static std::array<Traffic, 2 * kMaxDevices> traffic;
  return traffic[2 * id.index + (id.gpu ? 1 : 0)];
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_TRAFFIC_H_
