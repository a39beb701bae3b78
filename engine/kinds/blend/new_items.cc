#include "engine/kinds/blend/new_items.h"

#include <algorithm>
#include <vector>

#include "engine/data/statistics.h"
#include "engine/kinds/blend/trend.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/two_tower/graph.h"
#include "engine/kinds/two_tower/item_tower.h"
#include "engine/search/retriever.h"
#include "kvstore/update/assign.h"

namespace factord::engine {

absl::Status ListWithoutTaste(const kvstore::ReadView& view, std::span<const kvstore::Id> items,
                              kvstore::WriteBatch& batch) {
  if (items.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(kItemWeight));
  const std::vector<float> zeros(items.size() * table->spec().width());
  const kvstore::TableRows rows{kItemWeight, items, zeros};
  ASSIGN_OR_RETURN(kvstore::WriteBatch assigned, kvstore::PrepareAssign(view, {&rows, 1}));
  batch.rows.push_back(std::move(assigned.rows.front()));
  return absl::OkStatus();
}

absl::Status FollowTerms(const kvstore::ReadView& view, size_t factors,
                         std::span<const TermsChange> changes, kvstore::WriteBatch& batch) {
  if (changes.empty()) return absl::OkStatus();
  std::vector<kvstore::Id> items(changes.size());
  std::ranges::transform(changes, items.begin(), &TermsChange::item);
  ASSIGN_OR_RETURN(const std::vector<Trend> trends, ReadTrends(view, items));
  ASSIGN_OR_RETURN(const kvstore::RowUpdate rows, view.ReadWithoutState(kItemWeight, items));
  std::vector<kvstore::Id> added;
  kvstore::TableIds gone{kItemWeight};
  for (size_t i = 0; i < items.size(); ++i) {
    if (rows.slots[i] == kvstore::kNoSlot) {
      if (!changes[i].after.empty()) added.push_back(items[i]);
    } else if (changes[i].after.empty() && trends[i].users() == 0 &&
               IsZeroVector({&rows.records[i * factors], factors})) {
      gone.ids.push_back(items[i]);
    }
  }
  RETURN_IF_ERROR(ListWithoutTaste(view, added, batch));
  if (!gone.ids.empty()) batch.deletions.push_back(std::move(gone));

  ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(view));
  if (statistics.fitted_time() != 0) {
    statistics.set_new_events(statistics.new_events() + changes.size());
    batch.statistics = statistics.SerializeAsString();
  }
  return view.FindTable(kItemTower).ok() ? ChangeItemTowers(view, factors, changes, batch)
                                         : absl::OkStatus();
}

}  // namespace factord::engine
