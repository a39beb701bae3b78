#include "engine/kinds/two_tower/item_tower.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/kinds/two_tower/graph.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Adds `sign` times the mean embedding of those terms that the last Fit has learned.
absl::Status AddMeanOfTerms(const kvstore::ReadView& view, std::span<const Term> terms, float sign,
                            std::span<float> vector) {
  const std::vector<kvstore::Id> ids(terms.begin(), terms.end());
  std::vector<float> rows(ids.size() * vector.size());
  ASSIGN_OR_RETURN(const auto unknown, view.ReadWeights(kTermTower, ids, rows));
  if (unknown.size() == ids.size()) return absl::OkStatus();
  const float share = sign / static_cast<float>(ids.size() - unknown.size());
  for (size_t i = 0; i < rows.size(); ++i) vector[i % vector.size()] += share * rows[i];
  return absl::OkStatus();
}

}  // namespace

absl::Status ChangeItemTowers(const kvstore::ReadView& view, size_t factors,
                              std::span<const TermsChange> changes, kvstore::WriteBatch& batch) {
  std::vector<kvstore::Id> items(changes.size());
  std::ranges::transform(changes, items.begin(), &TermsChange::item);
  ASSIGN_OR_RETURN(kvstore::RowUpdate rows, view.ReadRecords(kItemTower, std::move(items)));
  kvstore::TableIds gone{kItemTower};
  for (size_t i = 0; i < changes.size(); ++i) {
    const std::span<float> vector(&rows.records[i * rows.records.size() / changes.size()], factors);
    if (rows.slots[i] == kvstore::kNoSlot) {
      std::ranges::fill(vector, 0);
    } else {
      RETURN_IF_ERROR(AddMeanOfTerms(view, changes[i].before, -1, vector));
    }
    RETURN_IF_ERROR(AddMeanOfTerms(view, changes[i].after, 1, vector));
    constexpr float kRounding = 0.01F;  // That of 16 bits. An id's embedding starts higher.
    if (changes[i].after.empty() &&
        std::ranges::all_of(vector, [](float value) { return std::abs(value) < kRounding; }))
      gone.ids.push_back(changes[i].item);
  }
  batch.rows.push_back(std::move(rows));
  if (!gone.ids.empty()) batch.deletions.push_back(std::move(gone));
  return absl::OkStatus();
}

}  // namespace factord::engine
