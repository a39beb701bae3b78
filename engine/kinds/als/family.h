// The kind mf with the solver ALS, which is its default.

#ifndef FACTORD_ENGINE_KINDS_ALS_FAMILY_H_
#define FACTORD_ENGINE_KINDS_ALS_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeAlsFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_ALS_FAMILY_H_
