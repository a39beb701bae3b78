// The items of a Fit, with their terms.

#ifndef FACTORD_ENGINE_SEARCH_FIT_ITEMS_H_
#define FACTORD_ENGINE_SEARCH_FIT_ITEMS_H_

#include <span>
#include <vector>

#include "engine/data/dataset.h"
#include "engine/search/term_index.h"

namespace factord::engine {

// Gives each item a place: first those of the Fit's pairs, as there, and then in order of id those
// that have only a title or tags. It borrows the text of their ids, and the details.
class FitItems {
 public:
  FitItems(const PairRows& pairs, const kvstore::BlobTable& details);

  std::span<const kvstore::Id> ids() const { return ids_; }
  std::span<const Term> TermsAt(size_t place) const { return terms_[place]; }
  const TermIndex& index() const { return index_; }

  // Returns the place for each slot of the details, as TermIndex takes it.
  std::span<const kvstore::Slot> places() const { return places_; }

  size_t bytes() const {
    return index_.bytes() + ids_.size() * (sizeof(kvstore::Id) + sizeof(std::span<const Term>));
  }

 private:
  TermIndex index_;
  std::vector<kvstore::Id> ids_;
  std::vector<std::span<const Term>> terms_;
  std::vector<kvstore::Slot> places_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_FIT_ITEMS_H_
