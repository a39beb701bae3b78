#include "engine/device/device_id.h"

#include <vector>

#include "engine/device/gpu.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {

std::string DeviceId::ToString() const { return fmt::format("{}:{}", gpu ? "gpu" : "cpu", index); }

absl::StatusOr<DeviceId> FindDevice(std::string_view name) {
  if (name == "cpu") return DeviceId();
  for (DeviceId id; id.index < kMaxDevices; ++id.index) {
    if (name == id.ToString()) return id;
  }

  const absl::StatusOr<std::vector<Gpu>>& gpus = ListGpus();
  std::vector<std::string> names;
  for (DeviceId id{.gpu = true}; gpus.ok() && id.index < std::ssize(*gpus); ++id.index) {
    if (name == names.emplace_back(id.ToString())) return id;
  }
  return InvalidArgument(
      R"(there is no device {}; the server has "auto", "cpu", "cpu:0" to "cpu:{}", and {})",
      Quoted(name), kMaxDevices - 1,
      gpus.ok() ? QuotedList(names) : "no GPU, as " + MessageOf(gpus.status()));
}

}  // namespace factord::engine
