#include "engine/device/gpu.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "engine/device/device_id.h"
#include "status/errors.h"
#include "status/module.h"
#include "status/text.h"

namespace factord::engine {
namespace {

const GpuBackend* linked_backend = nullptr;

absl::StatusOr<std::string> FindModule() {
  const char* const named = std::getenv("FACTORD_CUDA_MODULE");
  if (named != nullptr && named == std::string_view("none")) {
    return NotFound("FACTORD_CUDA_MODULE is none");
  }
  if (named != nullptr && *named != '\0') return named;
  // Asking for the driver first spares most machines from mapping CUDA's large libraries.
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    return NotFound("NVIDIA's driver is not installed");
  }
  const std::filesystem::path module = PathOfModule("libfactord_cuda.so");
  if (std::error_code error; std::filesystem::exists(module, error)) return module.string();
  return FailedPrecondition("{} is missing; build with nvcc on the PATH",
                            Printable(module.string()));
}

// Returns the linked back end, or else loads the module, which is never unloaded.
absl::StatusOr<const GpuBackend*> LoadBackend() {
  if (linked_backend != nullptr) return linked_backend;
  ASSIGN_OR_RETURN(const std::string path, FindModule());
  ASSIGN_OR_RETURN(void* const entry, LoadModule(path, kGpuBackendSymbol, "the CUDA module"));
  return reinterpret_cast<decltype(&FactordGpuBackend3)>(entry)();
}

const absl::StatusOr<const GpuBackend*>& LoadedBackend() {
  static const absl::StatusOr<const GpuBackend*> backend = LoadBackend();
  return backend;
}

absl::StatusOr<std::vector<Gpu>> FindGpus() {
  RETURN_IF_ERROR(LoadedBackend().status());
  ASSIGN_OR_RETURN(std::vector<Gpu> gpus, (*LoadedBackend())->List());
  if (gpus.empty()) return NotFound("CUDA finds none");
  if (gpus.size() > kMaxDevices) gpus.resize(kMaxDevices);
  return gpus;
}

}  // namespace

const absl::StatusOr<std::vector<Gpu>>& ListGpus() {
  static const absl::StatusOr<std::vector<Gpu>> gpus = FindGpus();
  return gpus;
}

absl::StatusOr<std::unique_ptr<Stream>> OpenGpuStream(int index) {
  RETURN_IF_ERROR(ListGpus().status());
  return (*LoadedBackend())->Open(index);
}

absl::Status CheckGpuAlive(int index) {
  RETURN_IF_ERROR(ListGpus().status());
  return (*LoadedBackend())->CheckAlive(index);
}

void UseGpuBackend(const GpuBackend* backend) { linked_backend = backend; }

}  // namespace factord::engine
