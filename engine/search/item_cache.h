// A quantized copy of a model's item vectors, which speeds up top-K scans.

#ifndef FACTORD_ENGINE_SEARCH_ITEM_CACHE_H_
#define FACTORD_ENGINE_SEARCH_ITEM_CACHE_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/math/contenders.h"
#include "engine/search/retriever.h"
#include "engine/search/term_index.h"
#include "kvstore/base/memory.h"

namespace factord::engine {

enum class Similarity { kScore, kCosine };

// Reads an item's features into `scratch`. For kCosine it scales them to length 1, unless they are
// all 0.
std::span<const float> ReadFeatures(const Retriever& model, Similarity similarity,
                                    kvstore::Slot slot, std::vector<float>& scratch);

// Returns the cosine of an item's features with a vector that has length 1, or is all 0.
float CosineAt(const Retriever& model, std::span<const float> unit, kvstore::Slot slot,
               std::vector<float>& scratch);

// A query quantized to 16 bits, for the scan kernel.
class QueryCodes {
 public:
  explicit QueryCodes(std::span<const float> vector);

  CodedQuery With(float threshold) const { return {codes_.data(), scale_, length_, threshold}; }

 private:
  std::vector<int16_t> codes_;
  float scale_ = 0;
  float length_ = 0;
};

// Every item's features in 8 bits, with a bound on the error of each. A scan reads a quarter of the
// bytes, and scores in full only the few items whose bounds reach its list.
//
// Readers that hold a store's view all see one version. So once Chunks has returned them for a
// view, nothing here changes for as long as that is held, and chunks are read without a lock.
class ItemCache {
 public:
  static constexpr size_t kChunkItems = 2048;

  // The items of kChunkItems consecutive slots. Those of free slots mean nothing.
  struct Chunk {
    CodedItems coded() const {
      return {scales.empty() ? 0 : codes.size() / scales.size(), codes, scales, errors, biases};
    }

    std::vector<int8_t> codes;
    std::vector<float> scales;
    std::vector<float> errors;
    std::vector<float> biases;
    std::vector<uint64_t> tag_bits;  // At least those of the item's tags.
    bool stale = true;
  };

  explicit ItemCache(Similarity similarity) : similarity_(similarity) {}

  // Charges the cache's memory to the budget from now on. Call it before anything else.
  void ChargeTo(kvstore::MemoryBudget& memory) { charge_.emplace(memory); }

  // Brings the cache up to date and returns it, or returns null if the budget has no room for it.
  const std::deque<Chunk>* Chunks(const Retriever& model, const kvstore::BlobTable& details);

  // Does part of that update, rebuilding at most `max_chunks` chunks. Says whether it is complete.
  bool Refresh(const Retriever& model, const kvstore::BlobTable& details, size_t max_chunks);

 private:
  bool MakeRoom(const Retriever& model);
  bool CatchUp(const Retriever& model, const kvstore::BlobTable& details, size_t max_chunks);
  void FollowChanges(const Retriever& model, const kvstore::BlobTable& details);
  void FollowBiases(const Retriever& model);
  void EncodeBiases(const Retriever& model, size_t chunk);
  void EncodeBias(const Retriever& model, kvstore::Slot slot);
  void Encode(const Retriever& model, const kvstore::BlobTable& details, kvstore::Slot slot);

  const Similarity similarity_;
  std::mutex mutex_;
  std::optional<kvstore::MemoryCharge> charge_;
  kvstore::ChangeFeed::Position weights_at_;
  kvstore::ChangeFeed::Position more_features_at_;
  std::vector<kvstore::ChangeFeed::Position> biases_at_;
  size_t next_to_fade_ = 0;  // A chunk.
  kvstore::ChangeFeed::Position details_at_;
  std::deque<Chunk> chunks_;
  std::vector<float> features_;  // Scratch space for Encode.
};

// A model's caches. Each is built when it is first needed, and follows its tables' changes.
struct ItemCaches {
  void ChargeTo(kvstore::MemoryBudget& memory) {
    scores.ChargeTo(memory);
    cosines.ChargeTo(memory);
    terms.ChargeTo(memory);
  }

  ItemCache& Of(Similarity similarity) {
    return similarity == Similarity::kScore ? scores : cosines;
  }

  ItemCache scores{Similarity::kScore};
  ItemCache cosines{Similarity::kCosine};
  TermIndex terms;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_ITEM_CACHE_H_
