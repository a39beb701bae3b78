#include "engine/kinds/blend/retriever.h"

#include <algorithm>

#include "engine/data/spec.h"
#include "engine/kinds/blend/reasons.h"
#include "engine/kinds/blend/signals.h"
#include "engine/kinds/dot_product/dot_model.h"
#include "engine/kinds/two_tower/graph.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

class BlendRetriever final : public Retriever {
 public:
  struct Tables {
    const kvstore::Table* trends = nullptr;
    const kvstore::Table* towers = nullptr;  // Null if the model has none.
    const kvstore::BlobTable* details = nullptr;
  };

  BlendRetriever(const Learner& learner, const kvstore::ReadView& view, DotModel taste,
                 Tables tables, std::unique_ptr<Signals> signals)
      : learner_(learner),
        view_(view),
        taste_(std::move(taste)),
        tables_(tables),
        signals_(std::move(signals)) {}

  const kvstore::Table& items() const override { return taste_.items(); }
  const kvstore::Table* more_features() const override { return tables_.towers; }
  size_t width() const override { return taste_.width() * (tables_.towers == nullptr ? 1 : 2); }
  bool IsExact() const override { return taste_.IsExact(); }
  bool knows_time() const override { return true; }
  bool matches_terms() const override { return signals_->terms() != nullptr; }
  bool biases_fade() const override { return true; }

  std::vector<const kvstore::Table*> BiasTables() const override {
    std::vector<const kvstore::Table*> tables = taste_.BiasTables();
    tables.push_back(tables_.trends);
    return tables;
  }

  std::span<const float> FeaturesAt(kvstore::Slot slot,
                                    std::vector<float>& scratch) const override {
    taste_.FeaturesAt(slot, scratch);
    AppendTower(slot, scratch);
    return scratch;
  }

  // It is a little high, since a score adds its terms in another order than the scan.
  float BiasAt(kvstore::Slot slot) const override {
    const float taste = taste_.BiasAt(slot);
    const auto of_taste = [taste](const BlendWeights& weights) {
      return weights.unseen().taste() * taste;
    };
    const BlendWeights& highest =
        *std::ranges::max_element(signals_->weights().all(), {}, of_taste);
    const float bias = signals_->ScoreOf(highest, taste, TrendAt(slot));
    return bias + 1e-5F * (1 + std::abs(bias));
  }

  absl::StatusOr<std::vector<Query>> QueriesOf(std::span<const kvstore::Id> users) const override {
    ASSIGN_OR_RETURN(auto found, QueriesFor({.users = users, .include_seen = true}));
    std::vector<Query> queries;
    for (size_t i = 0; i < users.size(); ++i) queries.push_back(*std::move(found[i]));
    return queries;
  }

  absl::StatusOr<std::vector<std::optional<Query>>> QueriesFor(
      const Subjects& subjects) const override {
    const std::vector<kvstore::Id> recent = KnownAmong(subjects.recent);
    ASSIGN_OR_RETURN(std::vector<std::optional<Query>> queries,
                     taste_.QueriesFor({subjects.users}));
    RETURN_IF_ERROR(signals_->LoadUsers(subjects.users));
    ASSIGN_OR_RETURN(const kvstore::PairTable* seen,
                     view_.LinksOf(SeenLinksOf(learner_.spec()), subjects.users));
    for (size_t i = 0; i < queries.size(); ++i) {
      const auto user = subjects.users.empty() ? std::nullopt : std::optional(subjects.users[i]);
      Query taste = queries[i].value_or(taste_.QueryOfUnknownUser());
      taste.has_recent = !recent.empty();
      ASSIGN_OR_RETURN(
          Profile profile,
          signals_->ProfileOf(taste.known || recent.empty() ? user : std::nullopt, recent));
      if (user && subjects.include_seen) {
        for (const kvstore::Link& pair : seen->From(*user)) profile.items[pair.target].seen = true;
      }
      queries[i] =
          Blended(std::make_shared<const User>(User{user, std::move(taste), std::move(profile)}),
                  subjects.include_seen);
    }
    return queries;
  }

  std::vector<float> Trends() const override {
    std::vector<float> trends(items().index().size());
    for (kvstore::Slot slot = 0; slot < trends.size(); ++slot) {
      if (!items().index().IsFree(slot)) trends[slot] = signals_->BestTrendOf(TrendAt(slot));
    }
    return trends;
  }

  const Retriever& ForSimilarity() const override { return taste_; }

  // Taste says little of an item that has few users. So the cosine of two items' tastes rises
  // towards that of their terms, as far as either is new.
  void AddToSimilarity(kvstore::Slot slot, Query& query) const override {
    const TermIndex* const index = signals_->terms();
    const auto terms =
        index == nullptr ? std::span<const Term>() : index->TermsOf(items().index().IdAt(slot));
    if (terms.empty()) return;
    const auto parts = [this, index, terms, unit = query.vector, users = TrendAt(slot).users()](
                           kvstore::Slot other, std::vector<float>& scratch) {
      const float taste = CosineAt(taste_, unit, other, scratch);
      const float content = index->Cosine(terms, index->TermsOf(items().index().IdAt(other)));
      const float newness = Newness(std::min(users, TrendAt(other).users()));
      return std::pair(taste, newness * std::max(content - std::max(taste, 0.0F), 0.0F));
    };
    query.score = [parts](kvstore::Slot other, std::vector<float>& scratch) {
      const auto [taste, content] = parts(other, scratch);
      return taste + content;
    };
    query.find_lifts = [this, index, terms](std::span<float> lifts) {
      index->BoundCosines(terms, SlotsOfDetails(), lifts);
    };
    query.explain = [parts, item = items().index().IdAt(slot)](kvstore::Slot other) {
      std::vector<float> scratch;
      const auto [taste, content] = parts(other, scratch);
      return Reasons{{{"taste", taste}, {"content", content}}, {{item, 1}}};
    };
  }

 private:
  struct User {
    std::optional<kvstore::Id> id;
    Query taste;
    Profile profile;
  };

  Trend TrendAt(kvstore::Slot slot) const {
    return Trend::At(*tables_.trends, taste_.SlotIn(*tables_.trends, slot));
  }

  std::span<const kvstore::Slot> SlotsOfDetails() const {
    return learner_.item_caches().terms.Follow(*tables_.details, items());
  }

  void AppendTower(kvstore::Slot slot, std::vector<float>& features) const {
    if (tables_.towers == nullptr) return;
    features.resize(width());
    if (const kvstore::Slot own = taste_.SlotIn(*tables_.towers, slot); own != kvstore::kNoSlot)
      tables_.towers->ReadAt(own, std::span(features).subspan(taste_.width()));
  }

  ItemRows RowsAt(const User& user, kvstore::Slot slot, std::vector<float>& scratch) const {
    const float product =
        taste_.ScoreAt(user.taste, slot, scratch);  // It leaves the item's vector in `scratch`.
    AppendTower(slot, scratch);
    const std::span<const float> features = scratch;
    return {items().index().IdAt(slot), product, features.first(taste_.width()),
            features.subspan(taste_.width()), TrendAt(slot)};
  }

  // A lift is a little high, as a bias is. A small one takes its item for new, which saves reading
  // the item's users.
  void FindLifts(const Profile& profile, std::span<float> lifts) const {
    constexpr float kSmallLift = 0.25F;
    signals_->terms()->AddMatches(profile.terms, SlotsOfDetails(), lifts);
    const SignalWeights& weights = profile.weights->unseen();
    for (kvstore::Slot slot = 0; slot < lifts.size(); ++slot) {
      const bool is_small = lifts[slot] * weights.new_content() < kSmallLift;
      lifts[slot] *=
          1.001F * (weights.content() +
                    weights.new_content() * (is_small ? 1 : Newness(TrendAt(slot).users())));
    }
  }

  absl::StatusOr<Reasons> Explain(const User& user, kvstore::Slot slot) const {
    UserItems own{.dated = user.profile.latest_items.size()};
    for (const LatestItem& latest : user.profile.latest_items) own.ids.push_back(latest.item);
    if (user.id) {
      ASSIGN_OR_RETURN(const kvstore::PairTable* history,
                       view_.LinksOf(kvstore::LinkSet::kHistory, {&*user.id, 1}));
      own.FillUp(*history, user.id, kMaxItemsInReasons);
    }
    std::vector<float> scratch;
    return ReasonsFor(*signals_, view_, user.profile, own.ids, RowsAt(user, slot, scratch));
  }

  Query Blended(const std::shared_ptr<const User>& user, bool include_seen) const {
    const Profile& profile = user->profile;
    const SignalWeights& weights = profile.weights->unseen();
    Query query = user->taste;
    for (float& value : query.vector) value *= weights.taste();
    query.offset *= weights.taste();
    for (size_t i = 0; i < profile.recent_taste.size(); ++i)
      query.vector[i] += weights.recent_taste() * profile.recent_taste[i];
    for (const float value : profile.tower) query.vector.push_back(weights.towers() * value);
    for (const auto& [item, own] : profile.items) {
      const kvstore::Slot slot = items().index().Find(item);
      if (slot != kvstore::kNoSlot && (include_seen || !own.seen)) query.shortlist.push_back(slot);
    }
    std::ranges::sort(query.shortlist);
    query.score = [this, user](kvstore::Slot slot, std::vector<float>& scratch) {
      const ItemRows item = RowsAt(*user, slot, scratch);
      return signals_->ScoreOf(user->profile, user->profile.Of(item.id), item);
    };
    if (!profile.terms.empty())
      query.find_lifts = [this, user](std::span<float> lifts) { FindLifts(user->profile, lifts); };
    query.explain = [this, user](kvstore::Slot slot) { return Explain(*user, slot); };
    return query;
  }

  const Learner& learner_;
  const kvstore::ReadView& view_;
  const DotModel taste_;
  const Tables tables_;
  const std::unique_ptr<Signals> signals_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Retriever>> OpenBlendRetriever(const DotProduct& product,
                                                              const kvstore::ReadView& view) {
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  ASSIGN_OR_RETURN(DotModel taste, DotModel::Read(product, view));
  ASSIGN_OR_RETURN(std::unique_ptr<Signals> signals,
                   Signals::Open(view, product.learner(), statistics));
  BlendRetriever::Tables tables;
  ASSIGN_OR_RETURN(tables.trends, view.BorrowTable(kItemTrend));
  ASSIGN_OR_RETURN(tables.details, view.BorrowBlobs());
  if (signals->has_towers()) {
    ASSIGN_OR_RETURN(tables.towers, view.BorrowTable(kItemTower));
  }
  return std::make_unique<BlendRetriever>(product.learner(), view, std::move(taste), tables,
                                          std::move(signals));
}

}  // namespace factord::engine
