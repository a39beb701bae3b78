#ifndef FACTORD_ENGINE_DEVICE_DEVICE_ID_H_
#define FACTORD_ENGINE_DEVICE_DEVICE_ID_H_

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <tuple>

namespace factord::engine {

// Of each kind.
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

// Takes "cpu", "cpu:N" and "gpu:N"; for "auto" there is ChooseAutoDevice. The error lists the
// devices that exist.
absl::StatusOr<DeviceId> FindDevice(std::string_view name);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DEVICE_DEVICE_ID_H_
