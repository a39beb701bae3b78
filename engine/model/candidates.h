#ifndef FACTORD_ENGINE_MODEL_CANDIDATES_H_
#define FACTORD_ENGINE_MODEL_CANDIDATES_H_

#include <absl/status/status.h>

#include "engine/model/recommend.h"

namespace factord::engine {

// Recommend for a graph that is no dot product: it scores every candidate for the user at `first`.
absl::Status RankCandidates(const Audience& audience, const ListOptions& options,
                            const Learner& learner, const kvstore::ReadView& view, size_t first,
                            Lists& lists);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_CANDIDATES_H_
