// The filters that keep items out of a list, and the boosts that move them within it.

#ifndef FACTORD_ENGINE_SEARCH_FILTER_H_
#define FACTORD_ENGINE_SEARCH_FILTER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/base/id_map.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Returns a tag's two bits in a 64-bit Bloom filter. An item has the bits of all its tags, so one
// test rules out most items that lack a tag.
uint64_t BitsOfTag(std::string_view tag);

// Which items a request rules out, for all its users alike. It borrows the text of its ids.
class Filter {
 public:
  Filter() = default;
  Filter(std::vector<kvstore::Id> exclude, std::vector<std::string> require_tags,
         std::vector<std::string> exclude_tags);

  uint64_t required_bits() const { return required_bits_; }

  bool Admits(const kvstore::BlobTable& details, kvstore::Id item) const;

 private:
  std::vector<kvstore::Id> exclude_;  // Sorted.
  std::vector<std::string> require_tags_;
  std::vector<std::string> exclude_tags_;
  uint64_t required_bits_ = 0;
};

// The factors by which a request promotes or demotes the items that have some tags.
class Boosts {
 public:
  void Add(std::string tag, float factor);
  bool empty() const { return boosts_.empty(); }

  float FactorOf(const kvstore::BlobTable& details, kvstore::Id item) const;

  // Returns a bound, of 1 or more, on the factor of an item that has these BitsOfTag.
  float MaxFactor(uint64_t tag_bits = ~uint64_t{0}) const;

  // A factor above 1 raises any score but 0. Its reciprocal undoes it.
  static float Apply(float score, float factor) {
    return score < 0 ? score / factor : score * factor;
  }

  // Returns a score below which no factor up to `factor` lifts an item to `floor`.
  static float FloorBefore(float floor, float factor);

 private:
  struct Boost {
    std::string tag;
    uint64_t bits;
    float factor;
  };

  std::vector<Boost> boosts_;
};

// The most items of a list that may share any one tag with this prefix.
struct TagLimit {
  std::string prefix;
  size_t count = 1;
};

// What is left of those limits while one list fills. It borrows all it is given.
class Quota {
 public:
  Quota(std::span<const TagLimit> limits, const kvstore::BlobTable& details)
      : limits_(limits), details_(details) {}

  // Says whether the item is not on the list yet, and would break no limit.
  bool Admits(kvstore::Id item) const;

  // Adds the item to the list if it is admitted, and says whether it was.
  bool Take(kvstore::Id item);

 private:
  const std::span<const TagLimit> limits_;
  const kvstore::BlobTable& details_;
  kvstore::IdMap<bool> taken_;
  absl::flat_hash_map<std::string, size_t> room_;  // For each tag that the list has.
};

// The items that one list leaves out: those that its user has seen, and those beyond its quota.
struct Seen {
  bool Has(const kvstore::PairTable& history, kvstore::Id item) const;

  std::optional<kvstore::Id> user;     // Whose history counts as seen.
  std::span<const kvstore::Id> items;  // Sorted.
  const Quota* quota = nullptr;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_FILTER_H_
