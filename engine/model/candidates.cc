#include "engine/model/candidates.h"

#include <algorithm>
#include <set>

#include "engine/data/id_tables.h"
#include "engine/exec/score.h"
#include "engine/model/explanation.h"
#include "kvstore/base/distinct_ids.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;

// Returns the inputs that score each candidate for one user.
absl::StatusOr<Inputs> InputsFor(std::optional<Id> user, const std::vector<Id>& candidates,
                                 const Learner& learner, const Graph& graph, Inputs inputs,
                                 kvstore::IdKeeper& texts) {
  if (!learner.encoder().fields().empty())
    RETURN_IF_ERROR(learner.encoder().AddCandidates(user, candidates, inputs));
  if (user && graph.inputs.contains(kUsers))
    RETURN_IF_ERROR(inputs.Add(kUsers, Inputs::Ids{*user}));
  if (graph.inputs.contains(kItems)) RETURN_IF_ERROR(inputs.Add(kItems, candidates));
  if (learner.row_form().pairs_as_features() && inputs.all().empty() && inputs.columns().empty()) {
    const auto users = user ? std::span(&*user, 1) : std::span<Id>();
    ASSIGN_OR_RETURN(Bags features, FeaturesOfPairs(users, candidates, texts));
    inputs.Set(kFeatures, std::move(features));
  }
  ASSIGN_OR_RETURN(std::optional<Inputs> encoded, learner.Encode(inputs, /*labelled=*/false));
  if (encoded) inputs = *std::move(encoded);
  ASSIGN_OR_RETURN(const size_t examples, inputs.CheckForScoring(graph));
  if (examples == candidates.size()) return inputs;
  return InvalidArgument("there are {} candidates, and the inputs describe {}; make them equal",
                         candidates.size(), examples);
}

// Says how many users with such inputs share a batch. That is some milliseconds of work, and well
// within a batch's limits.
size_t UsersInBatch(const Graph& graph, const Inputs& inputs, size_t examples) {
  constexpr size_t kFloats = size_t{1} << 22;
  size_t floats = examples * graph.floats_per_example;
  for (const auto& [name, type] : graph.inputs) {
    if (type.form != InputForm::kBags) continue;
    const Bags& bags = inputs.bags(name);
    floats += bags.ids.size() * (examples / bags.size()) * type.width;
  }
  return std::max<size_t>(std::min(kFloats / floats, MaxBatchSize(graph) / examples), 1);
}

// Adds the list of the user whose candidates' scores begin at `offset`.
absl::Status AddList(const Seen& seen, const ListOptions& options,
                     const kvstore::DistinctIds& candidates, const Scores& scores, size_t offset,
                     const kvstore::ReadView& view, Lists& lists) {
  const auto users = seen.user ? std::span(&*seen.user, 1) : std::span<const Id>();
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  ASSIGN_OR_RETURN(const auto* history, view.LinksOf(kvstore::LinkSet::kHistory, users));
  TopK best(options.limits.empty() ? options.k : candidates.ids.size());
  std::set<Id> unknown;
  for (size_t i = 0, next = 0; i < candidates.positions.size(); ++i) {
    if (candidates.positions[i] != next) continue;  // It has come before.
    const Id id = candidates.ids[next++];
    const Ranked item{
        Boosts::Apply(scores.values[offset + i], options.boosts.FactorOf(*details, id)), id};
    if (!scores.known[offset + i]) unknown.insert(id);
    if (best.Wants(item) && !seen.Has(*history, id) && options.filter.Admits(*details, id))
      best.Add(item);
  }
  Quota quota(options.limits, *details);
  std::vector<Ranked> ranked;
  std::vector<Reasons> reasons;
  for (const Ranked& item : std::move(best).Sorted()) {
    if (ranked.size() == options.k || !(options.limits.empty() || quota.Take(item.id))) continue;
    ranked.push_back(item);
    if (options.explain) reasons.push_back(OnePart("score", item, options, *details));
  }
  const bool known =
      std::ranges::none_of(ranked, [&](const Ranked& item) { return unknown.contains(item.id); });
  return lists.Add(view, ranked, known ? v1::SOURCE_LEARNED : v1::SOURCE_FALLBACK, reasons);
}

}  // namespace

absl::Status RankCandidates(const RecommendTarget& target, const ListOptions& options,
                            const Learner& learner, const kvstore::ReadView& view, size_t first,
                            Lists& lists) {
  ASSIGN_OR_RETURN(const BoundGraph* bound, learner.FindGraph(target.inputs.bucket()));
  if (!options.candidates)
    return InvalidArgument("this model does not search all items; give it candidates to rank");
  if (!target.recent.empty() || target.baseline != Baseline::kNone)
    return InvalidArgument(
        "recent, popular and trending need a model that searches all items; leave them out");
  if (bound->graph.output_width() != 1)
    return FailedPrecondition("the graph gives several scores for an item, so it cannot rank");
  if (first == target.size()) return absl::OkStatus();
  const std::vector<Id>& candidates = *options.candidates;
  if (candidates.empty()) return lists.Add(view, {}, v1::SOURCE_LEARNED);

  const Graph& graph = bound->graph;
  kvstore::IdKeeper texts;
  std::vector<Inputs> parts;
  do {
    ASSIGN_OR_RETURN(Inputs part, InputsFor(target.UserAt(first + parts.size()), candidates,
                                            learner, graph, target.inputs, texts));
    parts.push_back(std::move(part));
  } while (parts.size() <
           std::min(target.size() - first, UsersInBatch(graph, parts.front(), candidates.size())));
  const size_t count = parts.size();
  const Inputs inputs =
      count == 1 ? std::move(parts.front()) : Inputs::Join(graph, parts, candidates.size());
  ASSIGN_OR_RETURN(const Scores scores, learner.Score(view.Borrow(), inputs));

  const kvstore::DistinctIds distinct = kvstore::Distinct(candidates);
  for (size_t i = 0; i < count; ++i) {
    const Seen seen{target.include_seen ? std::nullopt : target.UserAt(first + i)};
    RETURN_IF_ERROR(AddList(seen, options, distinct, scores, i * candidates.size(), view, lists));
  }
  return absl::OkStatus();
}

}  // namespace factord::engine
