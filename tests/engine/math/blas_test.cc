#include "engine/math/blas.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>

#include "tests/support/skip.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void gotoblas_dynamic_quit();
extern "C" [[gnu::weak]] void gotoblas_dynamic_init();
// NOLINTEND(readability-identifier-naming)

namespace factord::engine {
namespace {

#ifdef __x86_64__
TEST(BlasTest, ACpuThatOpenBlasDoesNotKnowGetsKernelsByItsFeatures) {
  if (gotoblas_dynamic_init == nullptr || !__builtin_cpu_supports("avx2")) {
    SKIP_OUTSIDE_CI("there is no choice of kernels here");
  }
  setenv("OPENBLAS_CORETYPE", "Prescott", 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  ChooseBlasKernels();
  EXPECT_STREQ(openblas_get_corename(), "Prescott") << "the variable is the user's choice";

  unsetenv("OPENBLAS_CORETYPE");
  ChooseBlasKernels();
  EXPECT_THAT(std::string(openblas_get_corename()), testing::AnyOf("Haswell", "SkylakeX"));
  const std::array<float, 3> values = {1, 2, 3};
  EXPECT_EQ(cblas_sdot(3, values.data(), 1, values.data(), 1), 14);
}
#endif

}  // namespace
}  // namespace factord::engine
