// From queries to finished lists: the search, exact scores, the limits on tags, and reasons.

#ifndef FACTORD_ENGINE_MODEL_LIST_MAKER_H_
#define FACTORD_ENGINE_MODEL_LIST_MAKER_H_

#include <optional>
#include <span>
#include <vector>

#include "engine/learner/learner.h"
#include "engine/model/lists.h"
#include "engine/search/finder.h"

namespace factord::engine {

// One list that is asked for.
struct WantedList {
  std::optional<Query> query;  // Without one it gets the fallback.
  Seen seen;
  v1::Source source = v1::SOURCE_FALLBACK;

  // Whom it is for: a user, the items that a request gives, or both.
  std::optional<kvstore::Id> user;
  std::span<const kvstore::Id> items;
};

// Makes the lists of a kind that searches its items, at one version. It borrows all it is given.
class ListMaker {
 public:
  ListMaker(const Learner& learner, const kvstore::ReadView& view, const Retriever& model,
            Similarity similarity, const ListOptions& options, Finder finder);

  // Makes the fallback the items that are trending, in place of the popular ones.
  void FallBackToTrends() { trends_ = model_.Trends(); }

  absl::Status AddTo(Lists& lists, std::span<const WantedList> wanted);

 private:
  using Found = std::vector<std::vector<Ranked>>;

  bool Rescores(const WantedList& list) const;
  absl::StatusOr<Found> FindBest(std::span<const WantedList> wanted, size_t k, const Quota* quota);
  absl::Status Rescore(std::span<const WantedList> wanted, size_t k, Found& found) const;
  absl::StatusOr<std::vector<Ranked>> WithinLimits(const WantedList& list, size_t depth,
                                                   std::vector<Ranked> best);
  absl::StatusOr<std::vector<Reasons>> ReasonsOf(const WantedList& list,
                                                 std::span<const Ranked> items) const;

  const Learner& learner_;
  const kvstore::ReadView& view_;
  const Retriever& model_;
  const Similarity similarity_;
  const ListOptions& options_;
  Finder finder_;
  std::optional<std::vector<float>> trends_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MODEL_LIST_MAKER_H_
