#include "engine/kinds/blend/trials.h"

#include <algorithm>

#include "engine/eval/rank_validator.h"

namespace factord::engine {

ColumnWeights::ColumnWeights(const BlendWeights& weights) : all_time_(weights.all_time()) {
  for (int type = 0; type <= weights.types_size(); ++type) {
    for (const Mixture* mixture : {&weights.trending(), &weights.next(), &weights.repeat()}) {
      for (const float part : mixture->by_part()) weights_.push_back(part * mixture->by_type(type));
    }
  }
}

float Evidence::*ColumnWeights::SumOf(size_t column) {
  const size_t part = column % kColumnsOfClass;
  if (part < kFirstNextColumn) return &Evidence::trending;
  return part < kFirstRepeatColumn ? &Evidence::next : &Evidence::repeat;
}

Evidence ColumnWeights::EvidenceOf(const Trial& trial, const Trial::Candidate& candidate) const {
  Evidence evidence{.taste = candidate.taste,
                    .recent_taste = candidate.recent_taste,
                    .trending = all_time_ * candidate.users,
                    .just_had = candidate.just_had,
                    .in_request = candidate.in_request,
                    .seen = candidate.seen,
                    .content = candidate.content,
                    .new_content = candidate.content * Newness(candidate.users),
                    .towers = candidate.towers};
  for (const auto& [value, column] : trial.CountsOf(candidate))
    evidence.*SumOf(column) += weights_[column] * value;
  return evidence;
}

ListOutcome ListAndJudge(const Trial& trial, bool with_repeats, std::span<const float> scores) {
  using Entry = std::pair<float, bool>;
  std::vector<Entry> best;
  best.reserve(kListLength + 1);
  // The lowest score may be shared by countless items that are no candidates, so it lists nothing.
  float floor = scores.empty() ? kUnlisted : std::ranges::min(scores);
  for (size_t i = 0; i < scores.size(); ++i) {
    if (!(scores[i] > floor) || (trial.candidates[i].seen && !with_repeats)) continue;
    best.insert(std::ranges::upper_bound(best, scores[i], std::greater(), &Entry::first),
                {scores[i], trial.candidates[i].wanted});
    if (best.size() > kListLength) best.pop_back();
    if (best.size() == kListLength) floor = best.back().first;
  }
  ListOutcome outcome;
  for (size_t place = 0; place < best.size(); ++place) {
    if (!best[place].second) continue;
    outcome.ndcg += Discount(place);
    ++outcome.hits;
  }
  if (outcome.hits > 0)
    outcome.ndcg /= IdealGain(trial.wanted_unseen + (with_repeats ? trial.wanted_seen : 0));
  return outcome;
}

}  // namespace factord::engine
