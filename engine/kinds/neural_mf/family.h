// The kind neural_mf: an embedding, a ReLU and a dense layer on each side, and then their dot
// product.

#ifndef FACTORD_ENGINE_KINDS_NEURAL_MF_FAMILY_H_
#define FACTORD_ENGINE_KINDS_NEURAL_MF_FAMILY_H_

#include <memory>

#include "engine/learner/family.h"

namespace factord::engine {

std::unique_ptr<const Family> MakeNeuralMfFamily();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_NEURAL_MF_FAMILY_H_
