#include "engine/device/fallback.h"

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "engine/device/gpu.h"
#include "engine/device/self_test.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

constexpr DeviceId kFirstGpu{.gpu = true};

struct Warnings {
  std::mutex mutex;
  std::function<void(const std::string&)> warn;
  std::set<std::string> given;
};

Warnings& TheWarnings() {
  static Warnings warnings;
  return warnings;
}

void WarnOnce(const CpuFallback& fallback) {
  Warnings& warnings = TheWarnings();
  const std::lock_guard lock(warnings.mutex);
  if (warnings.warn && warnings.given.insert(fallback.message).second) {
    warnings.warn(fallback.message);
  }
}

struct Loss {
  std::once_flag once;
  std::atomic<bool> lost = false;
  CpuFallback fallback;  // Constant once `lost` is set.
};

Loss& LossOfGpu(int index) {
  static std::array<Loss, kMaxDevices> losses;
  return losses[index];
}

AutoDevice PassOver(const char* reason, const absl::Status& cause) {
  CpuFallback fallback{
      reason, fmt::format(R"("auto" is the CPU, as the GPU cannot be used: {})", MessageOf(cause))};
  WarnOnce(fallback);
  return {DeviceId(), std::move(fallback)};
}

}  // namespace

void WarnOfCpuFallbacks(std::function<void(const std::string&)> warn) {
  const std::lock_guard lock(TheWarnings().mutex);
  TheWarnings().warn = std::move(warn);
}

AutoDevice ChooseAutoDevice() {
  if (absl::IsNotFound(ListGpus().status())) return {};
  if (!ListGpus().ok()) return PassOver("unreachable", ListGpus().status());

  static std::mutex mutex;
  static std::optional<absl::Status> tested;
  const std::lock_guard lock(mutex);
  // A GPU that was full may have room by now.
  if (!tested || absl::IsResourceExhausted(*tested)) tested = RunSelfTest(kFirstGpu);
  if (IsLost(kFirstGpu)) return {DeviceId(), LossOf(kFirstGpu)};
  if (tested->ok()) return {kFirstGpu};
  return PassOver(absl::IsResourceExhausted(*tested) ? "memory" : "self_test", *tested);
}

bool DetectLoss(DeviceId id) {
  if (!id.gpu || !ListGpus().ok()) return false;
  if (IsLost(id)) return true;
  const absl::Status alive = CheckGpuAlive(id.index);
  if (alive.ok()) return false;
  Loss& loss = LossOfGpu(id.index);
  std::call_once(loss.once, [&] {
    loss.fallback = {"lost", fmt::format("{} is lost ({}), so the CPU does its work until the "
                                         "server is restarted",
                                         id.ToString(), MessageOf(alive))};
    loss.lost = true;
  });
  WarnOnce(loss.fallback);
  return true;
}

bool IsLost(DeviceId id) { return id.gpu && LossOfGpu(id.index).lost; }

std::optional<CpuFallback> LossOf(DeviceId id) {
  return IsLost(id) ? std::optional(LossOfGpu(id.index).fallback) : std::nullopt;
}

}  // namespace factord::engine
