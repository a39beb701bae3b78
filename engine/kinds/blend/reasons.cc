#include "engine/kinds/blend/reasons.h"

#include <algorithm>
#include <numeric>

#include "engine/data/vectors.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/two_tower/graph.h"
#include "engine/math/kernels.h"

namespace factord::engine {
namespace {

// What a seen item gets for being seen counts as `repeat`.
std::vector<std::pair<std::string_view, float>> PartsOf(const BlendWeights& weights,
                                                        const Evidence& signals) {
  const SignalWeights& own = signals.seen ? weights.seen() : weights.unseen();
  std::vector<std::pair<std::string_view, float>> parts;
  for (const SignalField& field : kSignalFields) {
    if (parts.empty() || parts.back().first != field.signal) parts.emplace_back(field.signal, 0);
    parts.back().second += field.In(own) * signals.*field.value;
    if (field.value == &Evidence::repeat)
      parts.back().second += Weigh(
          weights,
          {.just_had = signals.just_had, .in_request = signals.in_request, .seen = signals.seen});
  }
  std::erase_if(parts, [](const auto& part) { return part.second == 0; });
  return parts;
}

}  // namespace

absl::StatusOr<Reasons> ReasonsFor(const Signals& signals, const kvstore::ReadView& view,
                                   const Profile& profile, std::span<const kvstore::Id> items,
                                   const ItemRows& item) {
  Reasons reasons{PartsOf(*profile.weights, signals.SignalsOf(profile, profile.Of(item.id), item))};
  for (const kvstore::Id id : items) reasons.items.emplace_back(id, 0);
  if (items.empty()) return reasons;
  for (const auto& [signal, score] : reasons.parts) {
    if (score < 0) continue;
    std::vector<float> credits(items.size());
    if (signal == "taste" || signal == "towers") {
      const std::span<const float> vector = signal == "taste" ? item.vector : item.tower;
      ASSIGN_OR_RETURN(
          const std::vector<float> rows,
          ReadVectors(view, signal == "taste" ? kItemWeight : kItemTower, items, vector.size()));
      AddRowDots(vector.size(), rows, vector, credits);
      for (size_t i = 0; i < items.size(); ++i) {
        const size_t dated = profile.latest_items.size();
        credits[i] =
            std::max(credits[i], 0.0F) * (signal == "taste" ? 1 : PooledItems::WeightAt(i, dated));
      }
    } else if (signal == "next") {
      ASSIGN_OR_RETURN(credits, signals.LinksTo(profile, item.id));
    } else if (signal == "content") {
      const TermIndex& terms = *signals.terms();
      for (size_t i = 0; i < items.size(); ++i)
        credits[i] = profile.terms.SharedWeight(terms.TermsOf(item.id), terms.TermsOf(items[i]));
    } else if (signal == "repeat") {
      for (size_t i = 0; i < items.size(); ++i) credits[i] = items[i] == item.id ? 1 : 0;
    }
    const float total = std::accumulate(credits.begin(), credits.end(), 0.0F);
    for (size_t i = 0; total > 0 && i < credits.size(); ++i)
      reasons.items[i].second += score * credits[i] / total;
  }
  return reasons;
}

}  // namespace factord::engine
