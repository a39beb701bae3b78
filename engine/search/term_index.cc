#include "engine/search/term_index.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace factord::engine {
namespace {

// An item with many terms matches many others by chance.
float LengthDiscount(size_t terms) {
  return 1 / std::sqrt(static_cast<float>(std::max<size_t>(terms, 1)));
}

std::vector<Term> SharedTerms(std::span<const Term> a, std::span<const Term> b) {
  std::vector<Term> shared;
  std::ranges::set_intersection(a, b, std::back_inserter(shared));
  return shared;
}

}  // namespace

float TermProfile::Match(std::span<const Term> terms) const {
  float sum = 0;
  for (const Term term : terms) {
    if (const auto found = weights_.find(term); found != weights_.end()) sum += found->second;
  }
  return sum * LengthDiscount(terms.size());
}

float TermProfile::SharedWeight(std::span<const Term> terms, std::span<const Term> other) const {
  const std::vector<Term> shared = SharedTerms(terms, other);
  return Match(shared) / LengthDiscount(shared.size()) * LengthDiscount(terms.size());
}

size_t TermIndex::bytes() const {
  constexpr size_t kBlockHeader = 16;
  return entries_.size() * (sizeof(Entry) + sizeof(float) + sizeof(kvstore::Slot) + kBlockHeader) +
         postings_.capacity() * (sizeof(decltype(postings_)::value_type) + kBlockHeader) +
         occurrences_ * (sizeof(Term) + 2 * sizeof(kvstore::Slot));
}

// A slot that has lost a term stays among its postings, since one pass can drop many.
void TermIndex::Index(kvstore::Slot slot, std::vector<Term>& lost) {
  const kvstore::IdIndex& index = details_->index();
  const std::string_view blob = slot < index.size() && !index.IsFree(slot)
                                    ? std::string_view(details_->ValueAt(slot))
                                    : std::string_view();
  const size_t hash = blob.empty() ? 0 : std::hash<std::string_view>()(blob) | 1U;
  Entry& entry = entries_[slot];
  if (hash == entry.hash) return;

  Entry now{hash, engine::TermsOf(blob)};
  std::vector<Term> gained;
  std::ranges::set_difference(now.terms, entry.terms, std::back_inserter(gained));
  std::ranges::set_difference(entry.terms, now.terms, std::back_inserter(lost));
  for (const Term term : gained) postings_[term].push_back(slot);
  in_use_ = in_use_ - (entry.hash == 0 ? 0 : 1) + (now.hash == 0 ? 0 : 1);
  described_ = described_ - (entry.terms.empty() ? 0 : 1) + (now.terms.empty() ? 0 : 1);
  occurrences_ = occurrences_ - entry.terms.size() + now.terms.size();
  scales_[slot] = LengthDiscount(now.terms.size());
  entry = std::move(now);
}

void TermIndex::CatchUp(const kvstore::BlobTable& details) {
  if (details_ != &details) details_ = &details;  // Others may be reading it if it is the same.
  const kvstore::ChangeFeed& feed = details.changes();
  if (const size_t slots = details.index().size(); slots > entries_.size()) {
    entries_.resize(slots);
    scales_.resize(slots);
  }
  std::vector<Term> lost;
  const bool followed =
      feed.ForEachSince(std::exchange(details_at_, feed.position()), [&](kvstore::Slot slot) {
        if (slot < entries_.size()) Index(slot, lost);
      });
  // The feed leaves removals out.
  if (!followed || in_use_ != details.size()) {
    for (kvstore::Slot slot = 0; slot < entries_.size(); ++slot) Index(slot, lost);
  }

  std::ranges::sort(lost);
  lost.erase(std::unique(lost.begin(), lost.end()), lost.end());
  for (const Term term : lost) {
    std::vector<kvstore::Slot>& slots = postings_[term];
    std::erase_if(slots, [&](kvstore::Slot slot) {
      return !std::ranges::binary_search(entries_[slot].terms, term);
    });
    if (slots.empty()) postings_.erase(term);
  }
  if (charge_) charge_->Set(bytes());
}

void TermIndex::Follow(const kvstore::BlobTable& details) {
  const std::lock_guard lock(mutex_);
  CatchUp(details);
}

std::span<const kvstore::Slot> TermIndex::Follow(const kvstore::BlobTable& details,
                                                 const kvstore::Table& items) {
  const std::lock_guard lock(mutex_);
  CatchUp(details);
  const kvstore::IdIndex& described = details.index();
  item_slots_.resize(entries_.size(), kvstore::kNoSlot);
  const auto look_up = [&](kvstore::Slot slot) {
    if (slot < described.size() && !described.IsFree(slot))
      item_slots_[slot] = items.index().Find(described.IdAt(slot));
  };
  bool followed = details.changes().ForEachSince(
      std::exchange(item_slots_at_, details.changes().position()), look_up);
  followed &= items.changes().ForEachSince(
      std::exchange(items_at_, items.changes().position()), [&](kvstore::Slot slot) {
        if (slot < items.index().size() && !items.index().IsFree(slot))
          look_up(described.Find(items.index().IdAt(slot)));
      });
  for (kvstore::Slot slot = 0; !followed && slot < described.size(); ++slot) look_up(slot);
  return item_slots_;
}

std::span<const Term> TermIndex::TermsOf(kvstore::Id item) const {
  const kvstore::Slot slot = details_->index().Find(item);
  return slot == kvstore::kNoSlot ? std::span<const Term>() : entries_[slot].terms;
}

float TermIndex::SquaredIdf(Term term) const {
  const float idf =
      std::log(static_cast<float>(described_ + 1) / static_cast<float>(postings_.at(term).size()));
  return idf * idf;
}

float TermIndex::SumOfSquaredIdfs(std::span<const Term> terms) const {
  float sum = 0;
  for (const Term term : terms) sum += SquaredIdf(term);
  return sum;
}

// The powers were chosen on validation splits of two shops' logs.
TermProfile TermIndex::ProfileOf(std::span<const kvstore::Id> items, size_t dated) const {
  TermProfile profile;
  std::vector<std::pair<std::span<const Term>, float>> described;
  for (size_t i = 0; i < items.size(); ++i) {
    const std::span<const Term> terms = TermsOf(items[i]);
    if (terms.empty()) continue;
    const float weight = std::pow(static_cast<float>(std::min(i, dated) + 1), -0.3F);
    described.emplace_back(terms, weight);
    for (const Term term : terms) profile.weights_[term] += weight;
  }
  // A term that only one item has can lead to no other.
  absl::erase_if(profile.weights_,
                 [&](const auto& entry) { return postings_.at(entry.first).size() == 1; });
  for (auto& [term, weight] : profile.weights_) weight = std::sqrt(weight) * SquaredIdf(term);

  float own = 0;
  float total = 0;
  for (const auto& [terms, weight] : described) {
    own += weight * profile.Match(terms);
    total += weight;
  }
  if (own == 0) return {};
  for (auto& [term, weight] : profile.weights_) weight *= total / own;
  return profile;
}

void TermIndex::AddMatches(const TermProfile& profile, std::span<const kvstore::Slot> places,
                           std::span<float> sums) const {
  // Sums in one order give one result.
  std::vector<std::pair<Term, float>> terms(profile.weights_.begin(), profile.weights_.end());
  std::ranges::sort(terms);
  for (const auto& [term, weight] : terms) {
    for (const kvstore::Slot slot : postings_.at(term)) {
      if (places[slot] != kvstore::kNoSlot) sums[places[slot]] += weight * scales_[slot];
    }
  }
}

float TermIndex::Cosine(std::span<const Term> a, std::span<const Term> b) const {
  const float shared = SumOfSquaredIdfs(SharedTerms(a, b));
  if (shared == 0) return 0;
  return std::min(shared / std::sqrt(SumOfSquaredIdfs(a) * SumOfSquaredIdfs(b)), 1.0F);
}

// The cosine is highest if the other item has no terms but those that the two share.
void TermIndex::BoundCosines(std::span<const Term> terms, std::span<const kvstore::Slot> places,
                             std::span<float> bounds) const {
  const float total = SumOfSquaredIdfs(terms);
  for (const Term term : terms) {
    const float share = SquaredIdf(term) / total;
    for (const kvstore::Slot slot : postings_.at(term)) {
      if (places[slot] != kvstore::kNoSlot) bounds[places[slot]] += share;
    }
  }
  for (float& bound : bounds) bound = std::sqrt(bound) * 1.001F;
}

}  // namespace factord::engine
