// An inverted index of a model's details, by which items that have no events are matched.

#ifndef FACTORD_ENGINE_SEARCH_TERM_INDEX_H_
#define FACTORD_ENGINE_SEARCH_TERM_INDEX_H_

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/data/terms.h"
#include "kvstore/base/memory.h"
#include "kvstore/table/blob_table.h"
#include "kvstore/table/table.h"

namespace factord::engine {

// The terms of some items, each with what it adds to a match.
class TermProfile {
 public:
  bool empty() const { return weights_.empty(); }

  // Returns how like those items one with these terms is: 0 if they share none, and 1 if it is as
  // like them as they are themselves, on average.
  float Match(std::span<const Term> terms) const;

  // Returns what those of `terms` that `other` also has add to that.
  float SharedWeight(std::span<const Term> terms, std::span<const Term> other) const;

 private:
  friend class TermIndex;

  absl::flat_hash_map<Term, float> weights_;
};

// Each item's terms, and each term's items. Whatever it answers follows from the details alone, and
// not from the order in which they came.
//
// Readers that hold a store's view all see one version. So once Follow has returned for a view,
// nothing here changes for as long as that is held, and the rest needs no lock.
class TermIndex {
 public:
  // Charges its memory to the budget from now on. Call it before anything else.
  void ChargeTo(kvstore::MemoryBudget& memory) { charge_.emplace(memory); }
  size_t bytes() const;

  // Catches up with the details, and borrows them until the next call.
  void Follow(const kvstore::BlobTable& details);

  // Does so too, and returns the slot that `items` has for each slot of the details.
  std::span<const kvstore::Slot> Follow(const kvstore::BlobTable& details,
                                        const kvstore::Table& items);

  // Returns the number of items that have terms.
  size_t size() const { return described_; }
  std::span<const Term> TermsOf(kvstore::Id item) const;

  // Returns the profile of a user who has these items, the latest `dated` first. A term weighs the
  // square of its inverse document frequency, by the root of how often the user has it.
  TermProfile ProfileOf(std::span<const kvstore::Id> items, size_t dated) const;

  // Adds about each item's match to its entry of `sums`. `places` has the place of that entry for
  // each slot of the details, or kNoSlot.
  void AddMatches(const TermProfile& profile, std::span<const kvstore::Slot> places,
                  std::span<float> sums) const;

  // Returns the cosine of two items' TF-IDF vectors.
  float Cosine(std::span<const Term> a, std::span<const Term> b) const;

  // Sets each item's entry of `bounds`, which is 0, to at least its cosine with `terms`.
  void BoundCosines(std::span<const Term> terms, std::span<const kvstore::Slot> places,
                    std::span<float> bounds) const;

 private:
  struct Entry {
    size_t hash = 0;  // Of its blob, or 0 if the slot is free.
    std::vector<Term> terms;
  };

  void CatchUp(const kvstore::BlobTable& details);
  void Index(kvstore::Slot slot, std::vector<Term>& lost);
  float SquaredIdf(Term term) const;
  float SumOfSquaredIdfs(std::span<const Term> terms) const;

  std::mutex mutex_;
  std::optional<kvstore::MemoryCharge> charge_;
  const kvstore::BlobTable* details_ = nullptr;
  kvstore::ChangeFeed::Position details_at_;
  std::vector<Entry> entries_;  // By slot of the details, as the next two are.
  std::vector<float> scales_;
  std::vector<kvstore::Slot> item_slots_;
  kvstore::ChangeFeed::Position item_slots_at_;  // In the feed of the details.
  kvstore::ChangeFeed::Position items_at_;
  absl::flat_hash_map<Term, std::vector<kvstore::Slot>> postings_;
  size_t in_use_ = 0;     // Slots.
  size_t described_ = 0;  // Those with terms.
  size_t occurrences_ = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_TERM_INDEX_H_
