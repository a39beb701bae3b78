#include "engine/search/fit_items.h"

#include <algorithm>

namespace factord::engine {

FitItems::FitItems(const PairRows& pairs, const kvstore::BlobTable& details)
    : ids_(pairs.items().begin(), pairs.items().end()),
      places_(details.index().size(), kvstore::kNoSlot) {
  index_.Follow(details);
  const kvstore::IdIndex& described = details.index();
  for (kvstore::Slot slot = 0; slot < described.size(); ++slot) {
    if (described.IsFree(slot)) continue;
    const kvstore::Id id = described.IdAt(slot);
    if (!index_.TermsOf(id).empty() &&
        !std::binary_search(pairs.items().begin(), pairs.items().end(), id))
      ids_.push_back(id);
  }
  std::sort(ids_.begin() + std::ssize(pairs.items()), ids_.end());
  for (kvstore::Slot place = 0; place < ids_.size(); ++place) {
    terms_.push_back(index_.TermsOf(ids_[place]));
    if (!terms_.back().empty()) places_[described.Find(ids_[place])] = place;
  }
}

}  // namespace factord::engine
