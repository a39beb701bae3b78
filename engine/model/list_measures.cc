#include "engine/model/list_measures.h"

#include <algorithm>

#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/eval/rank_validator.h"
#include "status/errors.h"

namespace factord::engine {

absl::StatusOr<std::vector<kvstore::Link>> StrengthsIn(const Inputs& rows) {
  if (LacksStrengths(v1::TASK_RANK, rows)) return StrengthsIn(WithUnitStrengths(rows));
  RETURN_IF_ERROR(CheckLabels(rows.values(kLabels)));
  std::vector<kvstore::Link> events = EventsOf(rows);
  if (!events.empty()) return events;
  return InvalidArgument("a model that ranks takes as many users as items, and any labels");
}

absl::StatusOr<ListsToMeasure> ListsToMeasure::For(RecommendTarget target, bool has_trends,
                                                   Ask ask) {
  constexpr size_t kRecallPlaces = 20;
  const auto lists_of = [&](Baseline baseline) {
    target.baseline = baseline;
    return ask(target, {.k = kRecallPlaces});
  };
  ListsToMeasure lists;
  ASSIGN_OR_RETURN(lists.learned, lists_of(Baseline::kNone));
  ASSIGN_OR_RETURN(lists.popular, lists_of(Baseline::kPopular));
  if (has_trends) {
    ASSIGN_OR_RETURN(lists.trending, lists_of(Baseline::kTrending));
  }
  return lists;
}

size_t CountAvailable(const Retriever& model, const kvstore::BlobTable& details) {
  const kvstore::IdIndex& items = model.items().index();
  size_t count = 0;
  for (kvstore::Slot slot = 0; slot < items.size(); ++slot) {
    if (!items.IsFree(slot) && Filter().Admits(details, items.IdAt(slot))) ++count;
  }
  return count;
}

void ListMeasures::Sums::Add(const v1::Ranking& list, kvstore::Id user,
                             const std::set<kvstore::Id>& wanted) {
  double gain = 0;
  double found = 0;
  double hits = 0;
  for (size_t place = 0; place < static_cast<size_t>(list.items_size()); ++place) {
    const kvstore::Id item(list.items(place));
    if (place < kListLength) listed.insert(item.Hash(0));
    if (!wanted.contains(item)) continue;
    gain += Discount(place);
    ++found;
    if (place < kListLength) ++hits;
  }
  ndcg.Add(user.Hash(0), gain / IdealGain(wanted.size()));
  recall.Add(user.Hash(0), found / static_cast<double>(wanted.size()));
  hit_rate.Add(user.Hash(0), hits, static_cast<double>(wanted.size()));
}

void ListMeasures::Add(ListsToMeasure& lists, int place, kvstore::Id user,
                       const std::set<kvstore::Id>& wanted) {
  learned_.Add(lists.learned.results()[place], user, wanted);
  popular_.Add(lists.popular.results()[place], user, wanted);
  if (!lists.trending.results().empty())
    trending_.Add(lists.trending.results()[place], user, wanted);
}

void ListMeasures::FillIn(size_t available, v1::EvaluateResponse& result) const {
  if (learned_.ndcg.count() == 0) return;
  const auto coverage = [available](const Sums& sums) {
    return static_cast<double>(sums.listed.size()) /
           static_cast<double>(std::max({available, sums.listed.size(), size_t{1}}));
  };
  result.set_lists(static_cast<uint64_t>(learned_.ndcg.count()));
  result.set_ndcg(learned_.ndcg.mean());
  result.set_recall(learned_.recall.mean());
  result.set_hit_rate(learned_.hit_rate.mean());
  result.set_coverage(coverage(learned_));
  result.set_baseline_ndcg(popular_.ndcg.mean());
  result.set_baseline_recall(popular_.recall.mean());
  result.set_baseline_hit_rate(popular_.hit_rate.mean());
  result.set_baseline_coverage(coverage(popular_));
  if (trending_.ndcg.count() == 0) return;
  result.set_trend_ndcg(trending_.ndcg.mean());
  result.set_trend_recall(trending_.recall.mean());
  result.set_trend_hit_rate(trending_.hit_rate.mean());
  result.set_trend_coverage(coverage(trending_));
}

InfluencesByMeasure ListMeasures::Spreads() const {
  if (learned_.ndcg.count() == 0) return {};
  return {{"ndcg", learned_.ndcg.Spread()},
          {"recall", learned_.recall.Spread()},
          {"hit_rate", learned_.hit_rate.Spread()}};
}

}  // namespace factord::engine
