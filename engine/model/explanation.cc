#include "engine/model/explanation.h"

#include <algorithm>
#include <string>
#include <vector>

#include "engine/data/item_details.h"

namespace factord::engine {

Reasons OnePart(std::string_view signal, const Ranked& item, const ListOptions& options,
                const kvstore::BlobTable& details) {
  return {{{signal, Boosts::Apply(item.score, 1 / options.boosts.FactorOf(details, item.id))}}};
}

void CreditAlikeItems(const Retriever& model, std::span<const kvstore::Id> items,
                      kvstore::Slot slot, Reasons& reasons) {
  std::vector<float> unit;
  std::vector<float> scratch;
  ReadFeatures(model, Similarity::kCosine, slot, unit);
  for (const kvstore::Id item : items) {
    if (const kvstore::Slot own = model.items().index().Find(item); own != kvstore::kNoSlot)
      reasons.items.emplace_back(item, CosineAt(model, unit, own, scratch));
  }
}

v1::Explanation Explain(const Ranked& item, Reasons reasons, const ListOptions& options,
                        const kvstore::BlobTable& details) {
  constexpr int kMaxBecause = 3;
  constexpr float kMinCreditOfBest = 0.1F;
  if (const float factor = options.boosts.FactorOf(details, item.id); factor != 1)
    reasons.parts.emplace_back("boost", item.score - Boosts::Apply(item.score, 1 / factor));
  const auto is_larger = [](const auto& a, const auto& b) { return a.second > b.second; };
  std::ranges::stable_sort(reasons.parts, is_larger);
  std::ranges::stable_sort(reasons.items, is_larger);

  v1::Explanation explanation;
  float positive = 0;
  for (const auto& [signal, score] : reasons.parts) positive += std::max(score, 0.0F);
  for (const auto& [signal, score] : reasons.parts) {
    v1::ScorePart& part = *explanation.add_parts();
    part.set_signal(std::string(signal));
    part.set_score(score);
    part.set_share(score > 0 ? score / positive : 0);
  }
  for (const auto& [id, credit] : reasons.items) {
    if (credit <= 0 || credit < kMinCreditOfBest * reasons.items.front().second ||
        explanation.because_size() == kMaxBecause)
      break;
    explanation.add_because(id.ToString());
    if (options.with_titles) explanation.add_because_titles(ParseDetails(details.Find(id)).title());
  }
  return explanation;
}

}  // namespace factord::engine
