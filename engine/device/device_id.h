// The names of devices, such as "cpu" and "gpu:0".

#ifndef FACTORD_ENGINE_DEVICE_DEVICE_ID_H_
#define FACTORD_ENGINE_DEVICE_DEVICE_ID_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <tuple>

namespace factord::engine {

// There can be this many CPU devices, and as many GPUs.
inline constexpr int kMaxDevices = 64;

// Names a device that exists.
struct DeviceId {
  bool gpu = false;
  int index = 0;

  std::string ToString() const;
  bool operator==(const DeviceId&) const = default;
  bool operator<(const DeviceId& other) const {
    return std::tie(gpu, index) < std::tie(other.gpu, other.index);
  }
};

// Parses "cpu", "cpu:N" or "gpu:N"; ChooseAutoDevice handles "auto". An error lists the devices
// that exist.
absl::StatusOr<DeviceId> FindDevice(std::string_view name);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_DEVICE_ID_H_
