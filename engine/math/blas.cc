#include "engine/math/blas.h"

#include <cstdlib>
#include <mutex>
#include <string_view>

// Only the builds of OpenBLAS that serve many CPUs have these.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void gotoblas_dynamic_quit();
extern "C" [[gnu::weak]] void gotoblas_dynamic_init();
// NOLINTEND(readability-identifier-naming)

namespace factord::engine {
namespace {

// Returns OpenBLAS's name for the best kernels, or null to leave the choice to it.
const char* KernelsForThisCpu() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "SkylakeX";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

[[gnu::constructor]] void BeforeMain() { ChooseBlasKernels(); }

}  // namespace

void KeepBlasOnOneThread() {
  static std::once_flag once;
  std::call_once(once, [] { openblas_set_num_threads(1); });
}

void ChooseBlasKernels() {
  constexpr const char* kVariable = "OPENBLAS_CORETYPE";
  const char* const kernels = KernelsForThisCpu();
  if (kernels == nullptr || gotoblas_dynamic_init == nullptr || std::getenv(kVariable) != nullptr ||
      openblas_get_corename() != std::string_view("Prescott")) {
    return;
  }
  setenv(kVariable, kernels, 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(kVariable);
}

}  // namespace factord::engine
