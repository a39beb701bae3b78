// The kind two_tower, which scores an item against a user's latest items.

#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_FAMILY_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeTwoTowerFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_FAMILY_H_
