#include "engine/search/retriever.h"

#include <algorithm>
#include <set>

#include "engine/math/kernels.h"
#include "status/errors.h"

namespace factord::engine {

bool IsZeroVector(std::span<const float> vector) {
  return std::ranges::all_of(vector, [](float value) { return value == 0; });
}

std::span<const float> Retriever::FeaturesAt(kvstore::Slot slot,
                                             std::vector<float>& scratch) const {
  scratch.resize(width());
  items().ReadAt(slot, scratch);
  return scratch;
}

absl::StatusOr<std::vector<std::optional<Query>>> Retriever::QueriesFor(
    const Subjects& subjects) const {
  std::optional<Query> visitor;
  if (!subjects.recent.empty()) {
    const std::set<kvstore::Id> recent(subjects.recent.begin(), subjects.recent.end());
    ASSIGN_OR_RETURN(visitor, QueryOfVisitor(std::vector(recent.begin(), recent.end())));
    if (visitor) visitor->has_recent = true;
  }
  ASSIGN_OR_RETURN(std::vector<Query> own, QueriesOf(subjects.users));
  std::vector<std::optional<Query>> queries(std::max<size_t>(own.size(), 1), visitor);
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].known && !(visitor && IsZeroVector(own[i].vector))) queries[i] = std::move(own[i]);
  }
  return queries;
}

std::vector<kvstore::Id> Retriever::KnownAmong(std::span<const kvstore::Id> ids) const {
  std::vector<kvstore::Id> known(ids.begin(), ids.end());
  std::erase_if(known,
                [&](kvstore::Id id) { return items().index().Find(id) == kvstore::kNoSlot; });
  return known;
}

float Retriever::ScoreAt(const Query& query, kvstore::Slot slot,
                         std::vector<float>& scratch) const {
  if (slot == kvstore::kNoSlot) return query.offset;
  float score = query.offset + BiasAt(slot);
  AddRowDots(width(), query.vector, FeaturesAt(slot, scratch), {&score, 1});
  return score;
}

}  // namespace factord::engine
