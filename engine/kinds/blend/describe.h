// A blend's weights as the API shows them.

#ifndef FACTORD_ENGINE_KINDS_BLEND_DESCRIBE_H_
#define FACTORD_ENGINE_KINDS_BLEND_DESCRIBE_H_

#include <vector>

#include "engine/kinds/blend/clock.h"
#include "engine/kinds/blend/formula.h"

namespace factord::engine {

std::vector<v1::Signal> DescribeWeights(const SituatedWeights& situated, const VisitClock& clock,
                                        bool has_details);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_DESCRIBE_H_
