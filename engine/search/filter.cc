#include "engine/search/filter.h"

#include <algorithm>

#include "engine/data/item_details.h"

namespace factord::engine {

uint64_t BitsOfTag(std::string_view tag) {
  const uint64_t hash = kvstore::Mix(std::hash<std::string_view>()(tag));
  return uint64_t{1} << hash % 64 | uint64_t{1} << hash / 64 % 64;
}

Filter::Filter(std::vector<kvstore::Id> exclude, std::vector<std::string> require_tags,
               std::vector<std::string> exclude_tags)
    : exclude_(std::move(exclude)),
      require_tags_(std::move(require_tags)),
      exclude_tags_(std::move(exclude_tags)) {
  std::sort(exclude_.begin(), exclude_.end());
  for (const std::string& tag : require_tags_) required_bits_ |= BitsOfTag(tag);
}

bool Filter::Admits(const kvstore::BlobTable& details, kvstore::Id item) const {
  if (std::binary_search(exclude_.begin(), exclude_.end(), item)) return false;
  const std::string_view blob = details.Find(item);
  if (blob.empty()) return require_tags_.empty();
  const v1::Item parsed = ParseDetails(blob);
  const auto has = [&](const std::string& tag) {
    return std::ranges::count(parsed.tags(), tag) > 0;
  };
  return !parsed.has_available() && std::ranges::all_of(require_tags_, has) &&
         std::ranges::none_of(exclude_tags_, has);
}

bool Seen::Has(const kvstore::PairTable& history, kvstore::Id item) const {
  return std::binary_search(items.begin(), items.end(), item) ||
         (user && history.Find(*user, item));
}

}  // namespace factord::engine
