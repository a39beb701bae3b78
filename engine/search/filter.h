// The filters that keep items out of a list.

#ifndef FACTORD_ENGINE_SEARCH_FILTER_H_
#define FACTORD_ENGINE_SEARCH_FILTER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

// The items that one user has seen, which their list leaves out.
struct Seen {
  bool Has(const kvstore::PairTable& history, kvstore::Id item) const;

  std::optional<kvstore::Id> user;     // Whose history counts as seen.
  std::span<const kvstore::Id> items;  // Sorted.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_FILTER_H_
