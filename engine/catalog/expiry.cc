#include "engine/catalog/expiry.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "engine/model/model.h"

namespace factord::engine {

void Expiry::FindDueTables(kvstore::Time now) {
  const absl::StatusOr<kvstore::ReadView> view = model_.store().Read();
  if (!view.ok()) return;
  for (const v1::Table* table : view->Tables()) {
    const uint32_t lifetime = table->spec().expire_seconds();
    if (lifetime == 0 || table->rows() == 0) continue;
    kvstore::Time& began = began_[table->name()];
    // The clock may have been set back.
    if (std::abs(int64_t{now} - began) < std::clamp<int64_t>(lifetime / 16, 1, 60)) continue;
    if (cursors_.try_emplace(table->name()).second) began = now;
  }
}

absl::StatusOr<kvstore::WriteBatch> Expiry::Prepare(const kvstore::ReadView& view,
                                                    kvstore::Time now) {
  // Small tables go together, until one has rows to delete or more to look at.
  while (!cursors_.empty()) {
    auto& [table, cursor] = *cursors_.begin();
    absl::StatusOr<kvstore::TableIds> expired = view.FindExpired(table, now, cursor);
    const bool swept = !expired.ok() || cursor == 0;
    if (swept) cursors_.erase(cursors_.begin());
    if (expired.ok() && !expired->ids.empty()) {
      return kvstore::WriteBatch{.deletions = {*std::move(expired)}};
    }
    if (!swept) break;
  }
  return kvstore::NothingToWrite();
}

void Expiry::Tick(kvstore::Time now) {
  if (*writing_ || model_.store().IsWrittenElsewhere()) return;
  if (std::exchange(looked_, now) != now) FindDueTables(now);
  if (cursors_.empty()) return;
  *writing_ = true;
  // Rows that a failed write leaves are found by the next sweep.
  model_.Write(
      {},
      [this, now](const Learner& /*learner*/, const kvstore::ReadView& view) {
        return Prepare(view, now);
      },
      [writing = writing_](const absl::StatusOr<uint64_t>& /*version*/) { *writing = false; });
}

}  // namespace factord::engine
