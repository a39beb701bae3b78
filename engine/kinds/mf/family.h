// The kind mf, matrix factorization, with the gradient solver.

#ifndef FACTORD_ENGINE_KINDS_MF_FAMILY_H_
#define FACTORD_ENGINE_KINDS_MF_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeMfFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_MF_FAMILY_H_
