#ifndef FACTORD_ENGINE_MATH_BLAS_H_
#define FACTORD_ENGINE_MATH_BLAS_H_

#include <cblas.h>

namespace factord::engine {

// Comes before any call to BLAS or LAPACK. Requests run side by side already, and one thread sums
// in a repeatable order.
void KeepBlasOnOneThread();

// OpenBLAS knows a CPU by its model number, and takes one that is newer than itself for a
// Pentium 4, which makes products several times slower. This goes by its features instead, unless
// OPENBLAS_CORETYPE is set. It runs before main, since no other thread may.
void ChooseBlasKernels();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_BLAS_H_
