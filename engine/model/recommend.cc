#include "engine/model/recommend.h"

#include <algorithm>

#include "engine/data/spec.h"
#include "engine/exec/score.h"
#include "engine/model/candidates.h"
#include "engine/model/list_maker.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;
using kvstore::ReadView;

constexpr size_t kMaxRecent = 1000;

v1::Source SourceOfList(const std::optional<Query>& query) {
  if (query && query->known) return v1::SOURCE_LEARNED;
  return query && query->has_recent ? v1::SOURCE_FOLDED_IN : v1::SOURCE_FALLBACK;
}

absl::Status NeedsABlend(std::string_view field) {
  return FailedPrecondition("{} is for a blend; leave it out, or fit with --kind blend", field);
}

// Adds the lists of a kind that searches its items, for the users from `first` on.
absl::Status SearchSome(const RecommendTarget& target, const ListOptions& options,
                        const Learner& learner, const ReadView& view, size_t first, Lists& lists) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner.OpenRetriever(view));
  const Retriever& model = *retriever;
  const size_t count =
      std::min(target.size() - first, Lists::ListsPerCall(learner, model, options));
  if (target.baseline == Baseline::kTrending && !model.knows_time()) return NeedsABlend("trending");
  if (count == 0) return absl::OkStatus();
  std::span<const Id> users;
  if (target.users) users = std::span(*target.users).subspan(first, count);
  std::vector<std::optional<Query>> queries(count);
  if (target.baseline == Baseline::kNone) {
    ASSIGN_OR_RETURN(queries, model.QueriesFor({users, target.recent, target.include_seen}));
  }
  std::vector<Id> recent = target.recent;
  std::sort(recent.begin(), recent.end());
  std::vector<WantedList> wanted;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Id> user = target.UserAt(first + i);
    const v1::Source source = SourceOfList(queries[i]);
    wanted.push_back({std::move(queries[i]), target.include_seen ? Seen() : Seen{user, recent},
                      source, user, target.recent});
  }

  ASSIGN_OR_RETURN(Finder finder, Finder::For(users, SeenLinksOf(learner.spec()), view, model,
                                              options, learner.item_caches()));
  ListMaker maker(learner, view, model, Similarity::kScore, options, std::move(finder));
  if (target.baseline == Baseline::kTrending) maker.FallBackToTrends();
  return maker.AddTo(lists, wanted);
}

absl::Status RecommendSome(const RecommendTarget& target, const ListOptions& options,
                           const Learner& learner, const ReadView& view, size_t first,
                           Lists& lists) {
  RETURN_IF_ERROR(learner.FindGraph(target.inputs.bucket()).status());
  if (!learner.row_form().searches_items())
    return RankCandidates(target, options, learner, view, first, lists);
  if (!target.inputs.all().empty())
    return InvalidArgument("inputs are for models that rank candidates only; leave them out");
  return SearchSome(target, options, learner, view, first, lists);
}

// Returns the query for the items that are like `item`, or go with it, unless it is unknown.
absl::StatusOr<std::optional<Query>> QueryOfItem(const Retriever& model, Id item, bool together) {
  const kvstore::Slot slot = model.items().index().Find(item);
  if (slot == kvstore::kNoSlot) return std::nullopt;
  if (together) {
    ASSIGN_OR_RETURN(auto queries, model.QueriesFor({.recent = {&item, 1}}));
    return std::move(queries.front());
  }
  Query query;
  ReadFeatures(model.ForSimilarity(), Similarity::kCosine, slot, query.vector);
  model.AddToSimilarity(slot, query);
  return IsZeroVector(query.vector) && !query.score ? std::nullopt
                                                    : std::optional(std::move(query));
}

absl::Status FindSomeSimilar(std::span<const Id> items, bool together, const ListOptions& options,
                             const Learner& learner, const ReadView& view, size_t first,
                             Lists& lists) {
  if (!learner.row_form().searches_items())
    return FailedPrecondition("this model has no item vectors, and so no similar items");
  ASSIGN_OR_RETURN(const std::unique_ptr<Retriever> retriever, learner.OpenRetriever(view));
  const Retriever& model = *retriever;
  if (together && !model.knows_time()) return NeedsABlend("together");
  items = items.subspan(
      first, std::min(items.size() - first, Lists::ListsPerCall(learner, model, options)));
  std::vector<WantedList> wanted;
  for (const Id& item : items) {
    ASSIGN_OR_RETURN(std::optional<Query> query, QueryOfItem(model, item, together));
    const v1::Source source = query ? v1::SOURCE_LEARNED : v1::SOURCE_FALLBACK;
    wanted.push_back({std::move(query), {.items = {&item, 1}}, source, std::nullopt, {&item, 1}});
  }

  const Retriever& scanned = together ? model : model.ForSimilarity();
  ASSIGN_OR_RETURN(Finder finder, Finder::For({}, kvstore::LinkSet::kHistory, view, scanned,
                                              options, learner.item_caches()));
  return ListMaker(learner, view, scanned, together ? Similarity::kScore : Similarity::kCosine,
                   options, std::move(finder))
      .AddTo(lists, wanted);
}

}  // namespace

absl::StatusOr<Lists> Recommend(const Model& model, const RecommendTarget& target,
                                const ListOptions& options) {
  if (target.recent.size() > kMaxRecent) {
    return ResourceExhausted("recent has {} items, and the limit is {}; send the latest",
                             target.recent.size(), kMaxRecent);
  }
  return Lists::Collect(model, target.size(), options, Similarity::kScore,
                        std::bind_front(RecommendSome, std::cref(target), std::cref(options)));
}

absl::StatusOr<Lists> Recommend(const Learner& learner, const ReadView& view,
                                const RecommendTarget& target, const ListOptions& options) {
  Lists lists(options);
  for (size_t done = 0; done < target.size(); done = lists.results().size())
    RETURN_IF_ERROR(RecommendSome(target, options, learner, view, done, lists));
  return lists;
}

absl::StatusOr<Lists> SimilarItems(const Model& model, std::span<const Id> items,
                                   const ListOptions& options, bool together) {
  return Lists::Collect(model, items.size(), options,
                        together ? Similarity::kScore : Similarity::kCosine,
                        std::bind_front(FindSomeSimilar, items, together, std::cref(options)));
}

}  // namespace factord::engine
