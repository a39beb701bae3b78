#include "engine/kinds/two_tower/batches.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/kinds/two_tower/graph.h"

namespace factord::engine {
namespace {

// Of 256, the factors of a pooled vector that dropout takes, and the items of its sum.
constexpr uint64_t kDroppedFactors = 77;
constexpr uint64_t kDroppedItems = 51;

void EndBag(Bags& bags) { bags.offsets.push_back(bags.ids.size()); }

}  // namespace

TowerBatches::TowerBatches(const Sequences& sequences, const FitItems& items, size_t factors,
                           uint64_t seed)
    : sequences_(sequences), factors_(factors), random_(seed), steps_(sequences.size()) {
  std::iota(steps_.begin(), steps_.end(), 0);
  std::vector<double> events(items.ids().size());
  for (size_t step = 0; step < sequences.size(); ++step) ++events[sequences.ItemAt(step)];

  absl::flat_hash_map<Term, size_t> owners;
  for (size_t item = 0; item < events.size(); ++item) {
    for (const Term term : items.TermsAt(item)) owners[term] += events[item] > 0 ? 1 : 0;
  }
  for (size_t item = 0; item < events.size(); ++item) {
    for (const Term term : items.TermsAt(item)) {
      if (owners[term] > 1) terms_.emplace_back(term);
    }
    term_offsets_.push_back(terms_.size());
  }

  // A common item is the harder rival. One that has no events has not had its chance, and is none.
  for (double& count : events) {
    count = std::sqrt(count);
    corrections_.push_back(count == 0 ? 0 : static_cast<float>(-std::log(count)));
  }
  negatives_ = std::discrete_distribution<uint32_t>(events.begin(), events.end());
}

void TowerBatches::AddTerms(size_t item, float weight, Bags& bags) const {
  const std::span<const kvstore::Id> terms = TermsAt(item);
  if (terms.empty()) return;
  bags.ids.insert(bags.ids.end(), terms.begin(), terms.end());
  bags.weights.resize(bags.ids.size(), weight / static_cast<float>(terms.size()));
}

// The rows after the examples' are those of the negatives, which have no user.
std::vector<float> TowerBatches::DropoutMask(size_t rows, size_t examples) {
  constexpr float kKept = 256.0F / (256 - kDroppedFactors);
  std::vector<uint64_t> draws(examples * factors_ / sizeof(uint64_t) + 1);
  uint64_t counter = random_();
  for (uint64_t& draw : draws) draw = kvstore::Mix(counter++);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(draws));
  std::vector<float> mask(rows * factors_);
  for (size_t i = 0; i < examples * factors_; ++i)
    mask[i] = static_cast<float>(std::to_integer<uint8_t>(bytes[i]) >= kDroppedFactors) * kKept;
  return mask;
}

FitBatch TowerBatches::Next(size_t size) {
  if (unread_.empty()) {
    std::shuffle(steps_.begin(), steps_.end(), random_);
    unread_ = steps_;
  }
  const std::span<const uint32_t> steps = unread_.first(std::min(size, unread_.size()));
  unread_ = unread_.subspan(steps.size());

  Bags pooled;
  Bags pooled_terms;
  Bags last;
  Bags last_terms;
  Bags item_terms;
  Inputs::Ids items;
  std::vector<float> corrections;
  UserItems before;
  for (size_t row = 0; row < steps.size() + kNegatives; ++row) {
    const bool is_negative = row >= steps.size();
    const uint32_t item = is_negative ? negatives_(random_) : sequences_.ItemAt(steps[row]);
    items.emplace_back(int64_t{item});
    corrections.push_back(corrections_[item]);
    AddTerms(item, 1, item_terms);
    if (!is_negative) {
      sequences_.ItemsBefore(steps[row], random_, before);
      const uint64_t seed = random_();
      for (size_t place = 0; place < before.ids.size(); ++place) {
        if (kvstore::Mix(seed + place) % 256 < kDroppedItems) continue;
        pooled.ids.push_back(before.ids[place]);
        pooled.weights.push_back(PooledItems::WeightAt(place, before.dated));
      }
      PooledItems::Normalize(std::span(pooled.weights).subspan(pooled.offsets.back()));
      for (size_t i = pooled.offsets.back(); i < pooled.ids.size(); ++i)
        AddTerms(pooled.ids[i].value(), pooled.weights[i], pooled_terms);
      if (before.dated > 0) {
        last.ids.push_back(before.ids.front());
        last.weights.push_back(1);
        AddTerms(before.ids.front().value(), 1, last_terms);
      }
    }
    for (Bags* bags : {&pooled, &pooled_terms, &last, &last_terms, &item_terms}) EndBag(*bags);
  }

  FitBatch batch{.labels = std::vector<float>(steps.size()),
                 .weight = static_cast<float>(steps.size())};
  Inputs& inputs = batch.inputs;
  for (const char* mask : {kPooledMask, kLastMask})
    inputs.Set(mask, inputs.Keep(DropoutMask(items.size(), steps.size())));
  inputs.Set(kCorrections, inputs.Keep(std::move(corrections)));
  inputs.Set(kItems, std::move(items));
  inputs.Set(kItemTerms, std::move(item_terms));
  inputs.Set(kPooledItems, std::move(pooled));
  inputs.Set(kPooledTerms, std::move(pooled_terms));
  inputs.Set(kLastItem, std::move(last));
  inputs.Set(kLastTerms, std::move(last_terms));
  return batch;
}

}  // namespace factord::engine
