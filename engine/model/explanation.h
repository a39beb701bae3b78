// Why an item is on a list, as the API says it.

#ifndef FACTORD_ENGINE_MODEL_EXPLANATION_H_
#define FACTORD_ENGINE_MODEL_EXPLANATION_H_

#include "engine/search/finder.h"
#include "factord/v1/model_service.pb.h"

#include <span>
#include <string_view>

namespace factord::engine {

// Returns the reasons of a score that has one part. `item` has its boosted score.
Reasons OnePart(std::string_view signal, const Ranked& item, const ListOptions& options,
                const kvstore::BlobTable& details);

// Adds to them the cosine of each of a user's items with the one in `slot`.
void CreditAlikeItems(const Retriever& model, std::span<const kvstore::Id> items,
                      kvstore::Slot slot, Reasons& reasons);

v1::Explanation Explain(const Ranked& item, Reasons reasons, const ListOptions& options,
                        const kvstore::BlobTable& details);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_EXPLANATION_H_
