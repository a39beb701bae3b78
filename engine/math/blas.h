// The setup that OpenBLAS needs.

#ifndef FACTORD_ENGINE_MATH_BLAS_H_
#define FACTORD_ENGINE_MATH_BLAS_H_

#include <cblas.h>

namespace factord::engine {

// Limits OpenBLAS to the calling thread. Call it before any use of BLAS or LAPACK. Requests already
// run in parallel, and one thread sums in a repeatable order.
void KeepBlasOnOneThread();

// Picks OpenBLAS's kernels by the CPU's features, unless OPENBLAS_CORETYPE is set. OpenBLAS goes by
// the model number and takes an unknown CPU for a Pentium 4, which makes products several times
// slower. This runs before main, because no other thread may be running.
void ChooseBlasKernels();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_BLAS_H_
