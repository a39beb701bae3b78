#include "engine/search/item_cache.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/data/item_details.h"
#include "engine/math/kernels.h"
#include "engine/search/filter.h"

namespace factord::engine {
namespace {

using kvstore::Slot;

// The length of a query's codes. Their dot product with 1024 of 8 bits stays far within 32 bits.
constexpr double kQueryLength = 16000;

// Above what rounding in floats adds to a dot product, as a share of the two lengths.
constexpr double kRounding = 1e-4;

size_t EvenWidth(size_t width) { return width + width % 2; }

double LengthOf(std::span<const float> vector) {
  double sum = 0;
  for (const float value : vector) sum += static_cast<double>(value) * value;
  return std::sqrt(sum);
}

// Converts to float. Too large a value gives infinity, with which an item is always a contender.
float ToFloat(double value) {
  return value > std::numeric_limits<float>::max() ? std::numeric_limits<float>::infinity()
                                                   : static_cast<float>(value);
}

int Nearest(double value) { return static_cast<int>(value + std::copysign(0.5, value)); }

}  // namespace

std::span<const float> ReadFeatures(const Retriever& model, Similarity similarity, Slot slot,
                                    std::vector<float>& scratch) {
  const std::span<const float> features = model.FeaturesAt(slot, scratch);
  if (similarity == Similarity::kScore) return features;
  const double length = LengthOf(scratch);
  for (float& value : scratch) value = length == 0 ? 0 : static_cast<float>(value / length);
  return scratch;
}

float CosineAt(const Retriever& model, std::span<const float> unit, Slot slot,
               std::vector<float>& scratch) {
  float cosine = 0;
  AddRowDots(model.width(), unit, ReadFeatures(model, Similarity::kCosine, slot, scratch),
             {&cosine, 1});
  return std::clamp(cosine, -1.0F, 1.0F);
}

QueryCodes::QueryCodes(std::span<const float> vector) : codes_(EvenWidth(vector.size())) {
  const double length = LengthOf(vector);
  length_ = ToFloat(length);
  scale_ = ToFloat(length / kQueryLength);
  if (length == 0 || !std::isfinite(length)) return;
  for (size_t i = 0; i < vector.size(); ++i)
    codes_[i] = static_cast<int16_t>(Nearest(vector[i] / length * kQueryLength));
}

void ItemCache::EncodeBias(const Retriever& model, Slot slot) {
  std::vector<float>& biases = chunks_[slot / kChunkItems].biases;
  if (slot % kChunkItems >= biases.size() || model.items().index().IsFree(slot)) return;
  const float bias = model.BiasAt(slot);
  biases[slot % kChunkItems] = bias + std::abs(bias) * 1e-6F;
}

void ItemCache::EncodeBiases(const Retriever& model, size_t chunk) {
  const size_t end = std::min((chunk + 1) * kChunkItems, model.items().index().size());
  for (size_t slot = chunk * kChunkItems; slot < end; ++slot) EncodeBias(model, slot);
}

void ItemCache::FollowBiases(const Retriever& model) {
  const std::vector<const kvstore::Table*> tables = model.BiasTables();
  biases_at_.resize(tables.size());
  bool followed = true;
  bool changed = false;
  for (size_t i = 0; i < tables.size(); ++i) {
    const kvstore::IdIndex& index = tables[i]->index();
    const kvstore::ChangeFeed& feed = tables[i]->changes();
    followed &= feed.ForEachSince(std::exchange(biases_at_[i], feed.position()), [&](Slot slot) {
      changed = true;
      if (slot >= index.size() || index.IsFree(slot)) return;
      const Slot item = model.items().index().Find(index.IdAt(slot));
      if (item != kvstore::kNoSlot) EncodeBias(model, item);
    });
  }
  for (size_t chunk = 0; !followed && chunk < chunks_.size(); ++chunk) EncodeBiases(model, chunk);
  // A bias that has faded is still a bound, but a loose one. So the chunks are renewed in turn.
  if (changed && model.biases_fade() && !chunks_.empty())
    EncodeBiases(model, next_to_fade_++ % chunks_.size());
}

void ItemCache::Encode(const Retriever& model, const kvstore::BlobTable& details, Slot slot) {
  const kvstore::IdIndex& index = model.items().index();
  if (index.IsFree(slot)) return;
  Chunk& chunk = chunks_[slot / kChunkItems];
  const size_t item = slot % kChunkItems;
  const size_t width = EvenWidth(model.width());
  if (item >= chunk.scales.size()) {
    const size_t items = (item / kBlockItems + 1) * kBlockItems;
    chunk.codes.resize(items * width);
    for (auto* values : {&chunk.scales, &chunk.errors, &chunk.biases}) values->resize(items);
    chunk.tag_bits.resize(items);
  }

  const std::span<const float> features = ReadFeatures(model, similarity_, slot, features_);
  float largest = 0;
  for (const float value : features) largest = std::max(largest, std::abs(value));
  const float scale = std::max(largest / 127, std::numeric_limits<float>::min());
  const double per_unit = 1.0 / scale;
  double error_squares = 0;
  int code_squares = 0;
  int8_t* const codes = &chunk.codes[CodeIndex(width, item, 0)];
  for (size_t column = 0; column < features.size(); ++column) {
    const double exact = features[column] * per_unit;
    const int code = Nearest(exact);
    codes[CodeIndex(width, 0, column)] = static_cast<int8_t>(code);
    error_squares += (exact - code) * (exact - code);
    code_squares += code * code;
  }
  // For a query of length 1: the item's own error, and what the query's rounding makes of its
  // codes.
  const double query_error = std::sqrt(width) / 2 / kQueryLength + kRounding;
  chunk.errors[item] =
      largest == 0
          ? 0
          : ToFloat(scale * (std::sqrt(error_squares) + std::sqrt(code_squares) * query_error));
  chunk.scales[item] = largest == 0 ? 0 : scale;
  if (similarity_ == Similarity::kScore) EncodeBias(model, slot);

  chunk.tag_bits[item] = 0;
  const std::string_view blob = details.Find(index.IdAt(slot));
  if (blob.empty()) return;
  const v1::Item parsed = ParseDetails(blob);
  for (const std::string& tag : parsed.tags()) chunk.tag_bits[item] |= BitsOfTag(tag);
}

void ItemCache::FollowChanges(const Retriever& model, const kvstore::BlobTable& details) {
  const kvstore::IdIndex& items = model.items().index();
  std::vector<Slot> changed;
  const auto follow = [&](const kvstore::IdIndex& index, const kvstore::ChangeFeed& feed,
                          kvstore::ChangeFeed::Position& at) {
    return feed.ForEachSince(std::exchange(at, feed.position()), [&](Slot slot) {
      if (slot < index.size() && !index.IsFree(slot))
        changed.push_back(&index == &items ? slot : items.Find(index.IdAt(slot)));
    });
  };
  bool followed = follow(items, model.items().changes(), weights_at_);
  if (const kvstore::Table* const more = model.more_features())
    followed &= follow(more->index(), more->changes(), more_features_at_);
  followed &= follow(details.index(), details.changes(), details_at_);
  if (!followed) chunks_.clear();
  chunks_.resize((items.size() + kChunkItems - 1) / kChunkItems);

  std::ranges::sort(changed);
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  for (const Slot slot : changed) {
    if (slot != kvstore::kNoSlot && !chunks_[slot / kChunkItems].stale)
      Encode(model, details, slot);
  }
  if (similarity_ == Similarity::kScore) FollowBiases(model);
}

// Reserves the cache's memory. If the budget has no room, it empties the cache.
bool ItemCache::MakeRoom(const Retriever& model) {
  const size_t item_bytes = EvenWidth(model.width()) + 3 * sizeof(float) + sizeof(uint64_t);
  if (!charge_ || charge_->TrySetWithLeeway(model.items().index().size() * item_bytes)) return true;
  chunks_.clear();
  charge_->Set(0);
  return false;
}

bool ItemCache::CatchUp(const Retriever& model, const kvstore::BlobTable& details,
                        size_t max_chunks) {
  FollowChanges(model, details);
  const size_t slots = model.items().index().size();
  for (size_t i = 0; i < chunks_.size(); ++i) {
    if (!chunks_[i].stale) continue;
    if (max_chunks-- == 0) return false;
    // From the last, so that the chunk grows once.
    for (size_t slot = std::min((i + 1) * kChunkItems, slots); slot-- > i * kChunkItems;)
      Encode(model, details, slot);
    chunks_[i].stale = false;
  }
  return true;
}

const std::deque<ItemCache::Chunk>* ItemCache::Chunks(const Retriever& model,
                                                      const kvstore::BlobTable& details) {
  const std::lock_guard lock(mutex_);
  if (!MakeRoom(model)) return nullptr;
  CatchUp(model, details, std::numeric_limits<size_t>::max());
  return &chunks_;
}

bool ItemCache::Refresh(const Retriever& model, const kvstore::BlobTable& details,
                        size_t max_chunks) {
  const std::lock_guard lock(mutex_);
  return !MakeRoom(model) || CatchUp(model, details, max_chunks);
}

}  // namespace factord::engine
