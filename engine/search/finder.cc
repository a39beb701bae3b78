#include "engine/search/finder.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "kvstore/base/parallel.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::kNoSlot;
using kvstore::Slot;

constexpr size_t kChunksInPart = 16;

// Returns the value that the kernel's bound must reach. It leaves out the offset, and allows for
// the rounding of adding that.
float ThresholdOf(const Search& search, float factor) {
  const float floor = Boosts::FloorBefore(search.best.floor(), factor);
  const float offset = search.query->offset;
  return floor - offset - 1e-6F * (std::abs(floor) + std::abs(offset));
}

// Finds a chunk's contenders. Queries share a pass over it, unless their lifts give each biases of
// its own. The chunk begins at slot `first`.
void FindContendersIn(const ItemCache::Chunk& chunk, size_t first, std::span<const Search> searches,
                      std::span<const CodedQuery> queries, std::vector<Contender>& contenders) {
  if (std::ranges::all_of(searches, [](const Search& search) { return search.lifts.empty(); }))
    return FindContenders(chunk.coded(), queries, contenders);
  std::vector<float> biases;
  for (uint32_t q = 0; q < queries.size(); ++q) {
    biases = chunk.biases;
    const std::span<const float> lifts = searches[q].lifts;
    for (size_t slot = first; slot < std::min(first + biases.size(), lifts.size()); ++slot)
      biases[slot - first] += lifts[slot];
    CodedItems items = chunk.coded();
    items.biases = biases;
    const size_t found = contenders.size();
    FindContenders(items, queries.subspan(q, 1), contenders);
    for (Contender& contender : std::span(contenders).subspan(found)) contender.query = q;
  }
}

}  // namespace

Finder::Finder(const kvstore::ReadView& view, const Retriever& model, const ListOptions& options,
               ItemCaches& caches)
    : view_(view),
      model_(model),
      items_(model.items().index()),
      options_(options),
      caches_(caches) {
  if (!options.candidates) return;
  std::vector<Slot>& slots = candidates_.emplace();
  for (const Id id : *options.candidates) slots.push_back(items_.Find(id));
  std::erase(slots, kNoSlot);
  std::ranges::sort(slots);
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
}

absl::StatusOr<Finder> Finder::For(std::span<const Id> users, kvstore::LinkSet seen,
                                   const kvstore::ReadView& view, const Retriever& model,
                                   const ListOptions& options, ItemCaches& caches) {
  Finder finder(view, model, options, caches);
  ASSIGN_OR_RETURN(finder.details_, view.BorrowBlobs());
  ASSIGN_OR_RETURN(finder.history_, view.LinksOf(seen, users));
  return finder;
}

bool Finder::IsEligible(const Seen& seen, Slot slot, Id id) {
  if (IsRefused(slot) || seen.Has(*history_, id)) return false;
  if (options_.filter.Admits(*details_, id)) return true;
  refused_.resize(items_.size());
  refused_[slot] = true;
  return false;
}

void Finder::Offer(Ranked item, Slot slot, const Seen& seen, TopK& best) {
  if (!options_.boosts.empty()) {
    if (item.score < FloorOf(best)) return;
    item.score = Boosts::Apply(item.score, options_.boosts.FactorOf(*details_, item.id));
  }
  if (!std::isfinite(item.score)) {
    overflowed_ = overflowed_ || IsEligible(seen, slot, item.id);
  } else if (best.Wants(item) && IsEligible(seen, slot, item.id)) {
    best.Add(item);
  }
}

void Finder::Consider(Search& search, Similarity similarity, Slot slot) {
  if (IsRefused(slot)) return;
  const Query& query = *search.query;
  Ranked item{0, items_.IdAt(slot)};
  // A search has a quota only after that has turned most of the best items away.
  if (search.seen.quota != nullptr && !search.seen.quota->Admits(item.id)) return;
  if (query.score) {
    item.score = query.score(slot, scratch_);
  } else if (similarity == Similarity::kScore) {
    item.score = model_.ScoreAt(query, slot, scratch_);
  } else {
    item.score = CosineAt(model_, query.vector, slot, scratch_);
  }
  Offer(item, slot, search.seen, search.best);
}

void Finder::ScanWithoutCache(std::span<Search> searches, Similarity similarity) {
  for (Slot slot = 0; slot < items_.size(); ++slot) {
    if (items_.IsFree(slot)) continue;
    for (Search& search : searches) Consider(search, similarity, slot);
  }
}

void Finder::Scan(std::span<Search> searches, Similarity similarity) {
  const auto* const chunks = caches_.Of(similarity).Chunks(model_, *details_);
  if (chunks == nullptr) return ScanWithoutCache(searches, similarity);
  std::deque<std::vector<float>> lifts;
  for (Search& search : searches) {
    for (const Slot slot : search.query->shortlist) Consider(search, similarity, slot);
    if (!search.query->find_lifts) continue;
    search.query->find_lifts(lifts.emplace_back(items_.size()));
    search.lifts = lifts.back();
  }
  // One user's scan stays on its thread, since waiting for a helper could take longer than it does.
  if (searches.size() > 1 && chunks->size() > kChunksInPart)
    return ScanInParts(searches, similarity, *chunks);
  ScanChunks(searches, similarity, *chunks, 0, chunks->size());
}

// Shares the chunks among the pool's threads. Each part fills lists of its own, which start with
// what the others have found so far, so that few items are scored in full.
void Finder::ScanInParts(std::span<Search> searches, Similarity similarity, const Chunks& chunks) {
  std::mutex mutex;  // Guards the searches, and overflowed_.
  kvstore::ForEachBlock(chunks.size(), kChunksInPart, [&](size_t begin, size_t end) {
    std::unique_lock lock(mutex);
    Finder finder = *this;
    std::vector<Search> own(searches.begin(), searches.end());
    lock.unlock();
    finder.ScanChunks(own, similarity, chunks, begin, end);
    lock.lock();
    overflowed_ = overflowed_ || finder.overflowed_;
    for (size_t q = 0; q < own.size(); ++q) {
      for (const Ranked& item : std::move(own[q].best).Sorted()) {
        const Slot slot = items_.Find(item.id);
        const size_t chunk = slot / ItemCache::kChunkItems;
        if (chunk >= begin && chunk < end &&
            !std::ranges::binary_search(own[q].query->shortlist, slot))
          searches[q].best.Add(item);
      }
    }
  });
}

void Finder::ScanChunks(std::span<Search> searches, Similarity similarity, const Chunks& chunks,
                        size_t begin, size_t end) {
  std::vector<QueryCodes> codes;
  for (const Search& search : searches) codes.emplace_back(search.query->vector);
  std::vector<CodedQuery> queries(searches.size());
  std::vector<Contender> contenders;
  const uint64_t required = options_.filter.required_bits();
  for (size_t index = begin; index < end; ++index) {
    const ItemCache::Chunk& chunk = chunks[index];
    const size_t first = index * ItemCache::kChunkItems;
    for (size_t q = 0; q < searches.size(); ++q)
      queries[q] = codes[q].With(ThresholdOf(searches[q], max_factor_));
    contenders.clear();
    FindContendersIn(chunk, first, searches, queries, contenders);
    for (const auto& [q, item, bound] : contenders) {
      const Slot slot = first + item;
      if (bound < queries[q].threshold ||
          (required != 0 && (chunk.tag_bits[item] & required) != required))
        continue;
      if (slot >= items_.size() || items_.IsFree(slot)) continue;
      if (max_factor_ > 1 &&
          bound < ThresholdOf(searches[q], options_.boosts.MaxFactor(chunk.tag_bits[item])))
        continue;
      if (std::ranges::binary_search(searches[q].query->shortlist, slot)) continue;
      Consider(searches[q], similarity, slot);
      queries[q].threshold = ThresholdOf(searches[q], max_factor_);
    }
  }
}

absl::Status Finder::Find(std::span<Search> searches, Similarity similarity) {
  if (candidates_) {
    for (Search& search : searches) {
      for (const Slot slot : *candidates_) Consider(search, similarity, slot);
    }
  } else if (!searches.empty()) {
    Scan(searches, similarity);
  }
  if (!overflowed_) return absl::OkStatus();
  return FailedPrecondition(
      "a score overflows, as the model's weights are huge; restore a checkpoint, or Fit again");
}

void Finder::RefuseByTagBits() {
  const uint64_t required = options_.filter.required_bits();
  if (required == 0 || std::exchange(refused_by_tag_bits_, true)) return;
  const auto* const chunks = caches_.scores.Chunks(model_, *details_);
  if (chunks == nullptr) return;
  refused_.resize(items_.size());
  for (Slot slot = 0; slot < items_.size(); ++slot) {
    if (items_.IsFree(slot)) continue;
    const uint64_t bits =
        (*chunks)[slot / ItemCache::kChunkItems].tag_bits[slot % ItemCache::kChunkItems];
    if ((bits & required) != required) refused_[slot] = true;
  }
}

std::vector<Ranked> Finder::FindPopular(size_t k, const kvstore::PairTable& popularity,
                                        const Seen& seen) {
  TopK best(k);
  const auto offer = [&](Id id, size_t users) {
    const Ranked item{static_cast<float>(users), id};
    if (options_.boosts.empty() && !best.Wants(item)) return;
    if (const Slot slot = items_.Find(id); slot != kNoSlot) Offer(item, slot, seen, best);
  };
  if (candidates_) {
    for (const Slot slot : *candidates_)
      offer(items_.IdAt(slot), popularity.CountTo(items_.IdAt(slot)));
    return std::move(best).Sorted();
  }
  RefuseByTagBits();
  const std::span<const uint32_t> counts = popularity.counts_by_target();
  for (Slot target = 0; target < counts.size(); ++target) {
    if (counts[target] > 0 && static_cast<float>(counts[target]) >= FloorOf(best)) {
      offer(popularity.targets().IdAt(target), counts[target]);
    }
  }
  for (Slot slot = 0; best.floor() <= 0 && slot < items_.size(); ++slot) {
    if (!items_.IsFree(slot) && !IsRefused(slot) && popularity.CountTo(items_.IdAt(slot)) == 0)
      offer(items_.IdAt(slot), 0);
  }
  return std::move(best).Sorted();
}

std::vector<Ranked> Finder::FindBest(size_t k, std::span<const float> scores, const Seen& seen) {
  TopK best(k);
  const auto offer = [&](Slot slot) {
    if (scores[slot] >= FloorOf(best) && !items_.IsFree(slot))
      Offer({scores[slot], items_.IdAt(slot)}, slot, seen, best);
  };
  if (candidates_) std::ranges::for_each(*candidates_, offer);
  for (Slot slot = 0; !candidates_ && slot < items_.size(); ++slot) offer(slot);
  return std::move(best).Sorted();
}

absl::StatusOr<std::vector<Ranked>> Finder::FindFallback(size_t k, const Seen& seen) {
  ASSIGN_OR_RETURN(const kvstore::PairTable* popularity, view_.BorrowPopularity());
  if (popularity->size() > 0) return FindPopular(k, *popularity, seen);
  const Query query = model_.QueryOfUnknownUser();
  Search search{&query, seen, TopK(k)};
  RETURN_IF_ERROR(Find({&search, 1}, Similarity::kScore));
  return std::move(search.best).Sorted();
}

}  // namespace factord::engine
