// Exact top-K search over a model's items.

#ifndef FACTORD_ENGINE_SEARCH_FINDER_H_
#define FACTORD_ENGINE_SEARCH_FINDER_H_

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <vector>

#include "engine/search/filter.h"
#include "engine/search/item_cache.h"
#include "engine/search/retriever.h"
#include "engine/search/top_k.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// What a request asks of each of its lists.
struct ListOptions {
  size_t k = 10;
  std::optional<std::vector<kvstore::Id>> candidates;
  Filter filter;
  bool with_titles = false;
  kvstore::ReadOptions read;
  Boosts boosts;
  std::vector<TagLimit> limits;
  bool explain = false;
};

// One list to be found.
struct Search {
  const Query* query;
  Seen seen;
  TopK best;
  std::span<const float> lifts;  // The query's, during a scan.
};

// Finds the best eligible items of a dot-product model at one version. It borrows all it is given,
// and its results borrow from the view. An item is eligible only if it has an embedding.
class Finder {
 public:
  // `users` are those whose `seen` links the searches leave out.
  static absl::StatusOr<Finder> For(std::span<const kvstore::Id> users, kvstore::LinkSet seen,
                                    const kvstore::ReadView& view, const Retriever& model,
                                    const ListOptions& options, ItemCaches& caches);

  bool HasHistory(const Seen& seen) const {
    return seen.user && history_->CountFrom(*seen.user) > 0;
  }

  const kvstore::BlobTable& details() const { return *details_; }

  // Fills each search's list, exactly. Here and below, scores have the options' boosts.
  absl::Status Find(std::span<Search> searches, Similarity similarity);

  // Returns the items with the most users in the history. If the history is empty, it returns the
  // best items for an unknown user.
  absl::StatusOr<std::vector<Ranked>> FindFallback(size_t k, const Seen& seen);

  // Returns the items that are best by `scores`, which has an entry for each slot.
  std::vector<Ranked> FindBest(size_t k, std::span<const float> scores, const Seen& seen);

 private:
  using Chunks = std::deque<ItemCache::Chunk>;

  Finder(const kvstore::ReadView& view, const Retriever& model, const ListOptions& options,
         ItemCaches& caches);

  void ScanWithoutCache(std::span<Search> searches, Similarity similarity);
  void Scan(std::span<Search> searches, Similarity similarity);
  void ScanInParts(std::span<Search> searches, Similarity similarity, const Chunks& chunks);
  void ScanChunks(std::span<Search> searches, Similarity similarity, const Chunks& chunks,
                  size_t begin, size_t end);
  void Consider(Search& search, Similarity similarity, kvstore::Slot slot);
  void Offer(Ranked item, kvstore::Slot slot, const Seen& seen, TopK& best);
  float FloorOf(const TopK& best) const { return Boosts::FloorBefore(best.floor(), max_factor_); }
  bool IsRefused(kvstore::Slot slot) const { return slot < refused_.size() && refused_[slot]; }
  bool IsEligible(const Seen& seen, kvstore::Slot slot, kvstore::Id id);
  void RefuseByTagBits();
  std::vector<Ranked> FindPopular(size_t k, const kvstore::PairTable& popularity, const Seen& seen);

  const kvstore::ReadView& view_;
  const Retriever& model_;
  const kvstore::IdIndex& items_;
  const ListOptions& options_;
  ItemCaches& caches_;
  const float max_factor_ = options_.boosts.MaxFactor();
  const kvstore::PairTable* history_ = nullptr;
  const kvstore::BlobTable* details_ = nullptr;
  std::optional<std::vector<kvstore::Slot>> candidates_;
  std::vector<bool> refused_;  // By slot, as far as the filter is known to refuse any.
  bool refused_by_tag_bits_ = false;
  std::vector<float> scratch_;
  bool overflowed_ = false;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_FINDER_H_
