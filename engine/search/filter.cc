#include "engine/search/filter.h"

#include <algorithm>
#include <limits>
#include <set>

#include "engine/data/item_details.h"

namespace factord::engine {
namespace {

// The factors of one item multiply up to this, so that no score overflows.
constexpr double kMaxBoost = 1e9;

}  // namespace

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

void Boosts::Add(std::string tag, float factor) {
  const uint64_t bits = BitsOfTag(tag);
  boosts_.push_back({std::move(tag), bits, factor});
}

float Boosts::FactorOf(const kvstore::BlobTable& details, kvstore::Id item) const {
  if (empty()) return 1;
  const v1::Item parsed = ParseDetails(details.Find(item));
  double product = 1;
  for (const Boost& boost : boosts_) {
    if (std::ranges::count(parsed.tags(), boost.tag) > 0) product *= boost.factor;
  }
  return static_cast<float>(std::clamp(product, 1 / kMaxBoost, kMaxBoost));
}

float Boosts::MaxFactor(uint64_t tag_bits) const {
  double product = 1;
  for (const Boost& boost : boosts_) {
    if (boost.factor > 1 && (tag_bits & boost.bits) == boost.bits) product *= boost.factor;
  }
  return static_cast<float>(std::min(product, kMaxBoost));
}

float Boosts::FloorBefore(float floor, float factor) {
  return factor == 1 ? floor : Apply(floor, 1 / (factor * 1.00001F));
}

bool Quota::Admits(kvstore::Id item) const {
  if (taken_.contains(item)) return false;
  const v1::Item parsed = ParseDetails(details_.Find(item));
  return std::ranges::none_of(parsed.tags(), [&](const std::string& tag) {
    const auto room = room_.find(tag);
    return room != room_.end() && room->second == 0;
  });
}

bool Quota::Take(kvstore::Id item) {
  if (!Admits(item)) return false;
  taken_[item] = true;
  const v1::Item parsed = ParseDetails(details_.Find(item));
  for (const std::string& tag : std::set(parsed.tags().begin(), parsed.tags().end())) {
    size_t most = std::numeric_limits<size_t>::max();
    for (const auto& [prefix, count] : limits_) {
      if (tag.starts_with(prefix)) most = std::min(most, count);
    }
    --room_.try_emplace(tag, most).first->second;
  }
  return true;
}

bool Seen::Has(const kvstore::PairTable& history, kvstore::Id item) const {
  return std::binary_search(items.begin(), items.end(), item) ||
         (user && history.Find(*user, item)) || (quota != nullptr && !quota->Admits(item));
}

}  // namespace factord::engine
