// A graph of the user's own, which learns by gradient steps.

#ifndef FACTORD_ENGINE_KINDS_CUSTOM_FAMILY_H_
#define FACTORD_ENGINE_KINDS_CUSTOM_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeCustomFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_CUSTOM_FAMILY_H_
