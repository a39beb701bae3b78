#include "engine/kinds/blend/learner.h"

#include <set>

#include "engine/data/history.h"
#include "engine/data/spec.h"
#include "engine/data/vectors.h"
#include "engine/kinds/blend/describe.h"
#include "engine/kinds/blend/fit.h"
#include "engine/kinds/blend/new_items.h"
#include "engine/kinds/blend/retriever.h"
#include "engine/kinds/blend/signals.h"
#include "engine/kinds/two_tower/graph.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// Returns the pairs that the history or the batch has, and that are gone after the batch.
std::vector<UserEvent> CancelledPairs(const EventBatch& batch, const kvstore::PairTable& history) {
  if (!batch.interested) return {};
  const std::vector<kvstore::Link> changes = batch.Changes();
  std::set<std::pair<kvstore::Id, kvstore::Id>> pairs;
  for (const kvstore::Link& event : changes) {
    if (event.value > 0 || history.Find(event.source, event.target))
      pairs.emplace(event.source, event.target);
  }
  for (const kvstore::Link& pair : SumStrengths(changes, history)) {
    if (!pair.removed) pairs.erase({pair.source, pair.target});
  }
  std::vector<UserEvent> cancelled;
  cancelled.reserve(pairs.size());
  for (const auto& [user, item] : pairs) cancelled.push_back({user, {.item = item}});
  return cancelled;
}

// The signals during one Train.
class LearningSignals final : public FurtherSignals {
 public:
  struct Tables {
    const kvstore::Table* vectors = nullptr;
    const kvstore::Table* trends = nullptr;
    const kvstore::Table* towers = nullptr;  // Null if the model has none.
  };

  LearningSignals(Signals& signals, std::span<const UserEvent> events,
                  const kvstore::PairTable& history, Tables tables)
      : signals_(signals), events_(events), history_(history), tables_(tables) {}

  absl::Status Attend(kvstore::Id user) override {
    ASSIGN_OR_RETURN(profile_, signals_.ProfileOf(user, {}));
    return absl::OkStatus();
  }

  MetricPair ScoresOf(kvstore::Id item, float product) const override {
    const Trend* const changing = signals_.ChangingTrend(item);
    const Trend trend = changing == nullptr
                            ? Trend::At(*tables_.trends, tables_.trends->index().Find(item))
                            : *changing;
    const std::vector<float> vector = VectorIn(tables_.vectors, item);
    const std::vector<float> tower = VectorIn(tables_.towers, item);
    return {signals_.ScoreOf(profile_, profile_.Of(item), {item, product, vector, tower, trend}),
            signals_.BestTrendOf(trend)};
  }

  absl::Status Learn(size_t place) override {
    const auto& [user, event] = events_[place];
    return signals_.Learn(events_[place], !history_.Find(user, event.item) &&
                                              new_pairs_.emplace(user, event.item).second);
  }

 private:
  static std::vector<float> VectorIn(const kvstore::Table* table, kvstore::Id item) {
    if (table == nullptr) return {};
    std::vector<float> vector(table->info().spec().width());
    if (const kvstore::Slot slot = table->index().Find(item); slot != kvstore::kNoSlot)
      table->ReadAt(slot, vector);
    return vector;
  }

  Signals& signals_;
  const std::span<const UserEvent> events_;
  const kvstore::PairTable& history_;
  const Tables tables_;
  std::set<std::pair<kvstore::Id, kvstore::Id>> new_pairs_;
  Profile profile_;
};

}  // namespace

absl::StatusOr<Scores> BlendLearner::Score(kvstore::ReadView view, const Inputs& inputs) const {
  ASSIGN_OR_RETURN(Scores scores, AlsLearner::Score(view.Borrow(), inputs));
  if (scores.values.empty()) return scores;
  const kvstore::DistinctIds users = inputs.DistinctIds(kUsers);
  const std::span<const kvstore::Id> items = inputs.ids(kItems);
  std::vector<std::vector<uint32_t>> examples_of(users.ids.size());
  for (uint32_t i = 0; i < scores.values.size(); ++i)
    examples_of[users.positions[i % users.positions.size()]].push_back(i);
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  ASSIGN_OR_RETURN(const std::vector<Trend> trends, ReadTrends(view, items));
  const size_t factors = spec().factors();
  ASSIGN_OR_RETURN(const std::vector<float> vectors,
                   ReadVectors(view, kItemWeight, items, factors));
  ASSIGN_OR_RETURN(const kvstore::PairTable* seen, view.LinksOf(SeenLinksOf(spec()), users.ids));
  ASSIGN_OR_RETURN(const std::unique_ptr<Signals> signals, Signals::Open(view, *this, statistics));
  std::vector<float> towers;
  const size_t tower_width = signals->has_towers() ? factors : 0;
  if (signals->has_towers()) {
    ASSIGN_OR_RETURN(towers, ReadVectors(view, kItemTower, items, factors));
  }

  constexpr size_t kUsersAtOnce = 256;
  for (size_t n = 0; n < users.ids.size(); ++n) {
    if (n % kUsersAtOnce == 0)
      RETURN_IF_ERROR(signals->LoadUsers(
          std::span(users.ids).subspan(n, std::min(kUsersAtOnce, users.ids.size() - n))));
    std::vector<kvstore::Id> asked;
    for (const uint32_t i : examples_of[n]) asked.push_back(items[i % items.size()]);
    ASSIGN_OR_RETURN(const Profile profile,
                     signals->ProfileOf(users.ids[n], {}, kvstore::Distinct(asked).ids));
    for (const uint32_t i : examples_of[n]) {
      const size_t place = i % items.size();
      const kvstore::Id item = items[place];
      OwnEvidence own = profile.Of(item);
      own.seen = own.seen || seen->Find(users.ids[n], item);
      scores.values[i] = signals->ScoreOf(
          profile, own,
          {item, scores.values[i], std::span(vectors).subspan(place * factors, factors),
           std::span(towers).subspan(place * tower_width, tower_width), trends[place]});
    }
  }
  return scores;
}

absl::StatusOr<std::unique_ptr<Retriever>> BlendLearner::OpenRetriever(
    const kvstore::ReadView& view) const {
  return OpenBlendRetriever(product(), view);
}

std::vector<v1::Signal> BlendLearner::DescribeSignals(const Statistics& statistics,
                                                      bool has_details) const {
  const absl::StatusOr<SituatedWeights> weights = SituatedWeights::In(statistics);
  return weights.ok() ? DescribeWeights(*weights, VisitClock(statistics.clock()), has_details)
                      : std::vector<v1::Signal>();
}

absl::StatusOr<Learned> BlendLearner::Learn(const kvstore::ReadView& view,
                                            EventBatch& batch) const {
  const std::vector<UserEvent> events = UserEventsOf(batch.all);
  ASSIGN_OR_RETURN(const std::unique_ptr<Signals> signals,
                   Signals::Open(view, *this, batch.statistics));
  ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                   view.LinksOf(kvstore::LinkSet::kHistory, batch.all.ids(kUsers)));
  const std::vector<UserEvent> cancelled = CancelledPairs(batch, *history);
  std::vector<UserEvent> changing = events;
  changing.insert(changing.end(), cancelled.begin(), cancelled.end());
  RETURN_IF_ERROR(signals->LoadFor(changing));
  LearningSignals::Tables tables;
  ASSIGN_OR_RETURN(tables.vectors, view.BorrowTable(kItemWeight));
  ASSIGN_OR_RETURN(tables.trends, view.BorrowTable(kItemTrend));
  if (signals->has_towers()) {
    ASSIGN_OR_RETURN(tables.towers, view.BorrowTable(kItemTower));
  }
  LearningSignals learning(*signals, events, *history, tables);
  ASSIGN_OR_RETURN(Learned learned, FoldInEvents(view, batch, &learning));
  for (const auto& [user, event] : cancelled) signals->TakeBack(user, event.item);
  RETURN_IF_ERROR(signals->Write(batch.statistics, learned.batch));
  batch.statistics.set_new_events(batch.statistics.new_events() + events.size());
  if (batch.statistics.fitted_time() == 0) batch.statistics.set_fitted_time(learned.batch.time);
  return learned;
}

// A new item that has lost all its users loses its vector, and so its trend too. If it has terms,
// it is then listed by those again.
absl::Status BlendLearner::Unlearn(const kvstore::ReadView& view, Erased erased,
                                   kvstore::WriteBatch& batch) const {
  const auto before = static_cast<ptrdiff_t>(batch.deletions.size());
  RETURN_IF_ERROR(AlsLearner::Unlearn(view, erased, batch));
  const auto lost = std::ranges::find(batch.deletions.begin() + before, batch.deletions.end(),
                                      kItemWeight, &kvstore::TableIds::table);
  if (lost == batch.deletions.end()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
  const auto has_terms = [&](kvstore::Id item) { return !TermsOf(details->Find(item)).empty(); };
  kvstore::TableIds trends{kItemTrend, lost->ids};
  std::vector<kvstore::Id> described;
  std::ranges::copy_if(lost->ids, std::back_inserter(described), has_terms);
  std::erase_if(lost->ids, has_terms);
  batch.deletions.push_back(std::move(trends));
  return ListWithoutTaste(view, described, batch);
}

absl::Status BlendLearner::LearnDetails(const kvstore::ReadView& view,
                                        const kvstore::BlobTable& before,
                                        kvstore::WriteBatch& batch) const {
  return FollowTerms(view, spec().factors(), TermsChangesOf(before, batch.blobs), batch);
}

absl::StatusOr<kvstore::Contents> BlendLearner::Fit(const FitContext& context) const {
  if (context.events == nullptr) return InvalidArgument("a blend takes only users and items");
  return FitBlend(*this, context);
}

std::optional<v1::Refits> BlendLearner::PlanRefits(const Statistics& statistics) const {
  constexpr uint64_t kMinEvents = 100;
  v1::Refits plan = *AlsLearner::PlanRefits(statistics);
  if (plan.due_at() == 0) return plan;
  const uint32_t period = spec().blend().refit_seconds();
  if (period > 0 && statistics.new_events() >= kMinEvents)
    plan.set_due_time(statistics.fitted_time() + period);
  if (statistics.counts_forgotten())
    plan.set_due_time(std::max<int64_t>(statistics.fitted_time(), 1));
  return plan;
}

}  // namespace factord::engine
