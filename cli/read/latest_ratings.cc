#include "cli/read/latest_ratings.h"

#include <cmath>
#include <utility>

#include "status/errors.h"

namespace factord::cli {

LatestRatings::LatestRatings(const RecordReader& records, std::vector<size_t> time)
    : column_(records, std::move(time)),
      endless_(records.options().live && !records.options().can_read_twice()) {}

absl::StatusOr<bool> LatestRatings::IsReplaced(kvstore::Id user, kvstore::Id item,
                                               FieldViews fields) {
  constexpr size_t kMaxPairsOfAPipe = 1 << 24;
  if (endless_ && times_.size() >= kMaxPairsOfAPipe) times_.clear();
  const absl::StatusOr<double> parsed = column_.Read(fields);
  unreadable_.Update(parsed.status());
  const double time = parsed.value_or(std::nan(""));
  const auto [latest, first] = times_.try_emplace(item.Hash(user.Hash(0)), time);
  if (first) return false;
  if (std::isnan(time) || std::isnan(latest->second)) {
    return Within("its pair is rated twice, and the later time is to win",
                  parsed.ok() ? unreadable_ : parsed.status());
  }
  if (time < latest->second) return true;
  latest->second = time;
  return false;
}

}  // namespace factord::cli
