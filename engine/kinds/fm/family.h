// The kind fm: a factorization machine over bags of features.

#ifndef FACTORD_ENGINE_KINDS_FM_FAMILY_H_
#define FACTORD_ENGINE_KINDS_FM_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeFmFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_FM_FAMILY_H_
