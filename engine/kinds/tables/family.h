// Plain tables: a model with no graph, for Pull and Push.

#ifndef FACTORD_ENGINE_KINDS_TABLES_FAMILY_H_
#define FACTORD_ENGINE_KINDS_TABLES_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeTablesFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TABLES_FAMILY_H_
