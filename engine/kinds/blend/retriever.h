// Exact top-K for a blend.

#ifndef FACTORD_ENGINE_KINDS_BLEND_RETRIEVER_H_
#define FACTORD_ENGINE_KINDS_BLEND_RETRIEVER_H_

#include <memory>

#include "engine/kinds/dot_product/dot_product.h"
#include "engine/search/retriever.h"

namespace factord::engine {

// Taste and towers are the scan's dot product, trending is the item's bias, and content is its
// lift. The items that a user's events say more of are on the query's shortlist.
absl::StatusOr<std::unique_ptr<Retriever>> OpenBlendRetriever(const DotProduct& product,
                                                              const kvstore::ReadView& view);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_RETRIEVER_H_
