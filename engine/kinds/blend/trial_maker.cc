#include "engine/kinds/blend/trial_maker.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/eval/rank_validator.h"
#include "engine/kinds/blend/profile.h"
#include "engine/math/kernels.h"
#include "engine/search/retriever.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// How many candidates come from each source.
constexpr size_t kByTaste = 30;
constexpr size_t kByNext = 30;
constexpr size_t kByRepeat = 30;
constexpr size_t kByContent = 15;  // And as many among the new items.
constexpr size_t kByEachTrend = 12;
constexpr size_t kSampled = 24;

// More lead than are taken, since a user may have seen some.
constexpr size_t kLeaders = 100;

// A recent taste is known too late for one product with all items, so it meets only these.
constexpr size_t kCommonItems = 4096;
constexpr size_t kItemsForTowers = 32768;

constexpr float kNegligibleCount = 1e-3F;

uint32_t PlaceOf(kvstore::Id item) { return static_cast<uint32_t>(item.value()); }

std::vector<kvstore::Id> PlacesToIds(std::span<const uint32_t> places) {
  std::vector<kvstore::Id> ids;
  ids.reserve(places.size());
  for (const uint32_t place : places) ids.emplace_back(int64_t{place});
  return ids;
}

template <typename Counts>
void AddCounts(size_t first_column, std::span<const float> parts, float weight, Counts& counts) {
  for (uint32_t part = 0; part < parts.size(); ++part) {
    if (parts[part] < kNegligibleCount) continue;
    const uint32_t column = first_column + part;
    auto count = std::ranges::find(counts, column, &Trial::Count::column);
    if (count == counts.end()) count = counts.insert(count, Trial::Count{0, column});
    count->value += weight * parts[part];
  }
}

void AddBest(std::vector<std::pair<float, uint32_t>>& scored, size_t count,
             std::vector<uint32_t>& items) {
  const auto end = scored.begin() + static_cast<ptrdiff_t>(std::min(count, scored.size()));
  std::nth_element(scored.begin(), end, scored.end(), std::greater());
  for (auto best = scored.begin(); best != end; ++best) items.push_back(best->second);
}

void Promote(uint32_t item, double key, std::vector<std::pair<double, uint32_t>>& leaders) {
  if (leaders.size() == kLeaders && key <= leaders.back().first) return;
  std::erase_if(leaders, [&](const auto& leader) { return leader.second == item; });
  leaders.insert(std::ranges::upper_bound(leaders, std::pair(key, item), std::greater()),
                 {key, item});
  if (leaders.size() > kLeaders) leaders.pop_back();
}

}  // namespace

TrialMaker::TrialMaker(Sources sources, std::span<const Example> known, uint64_t seed)
    : sources_(sources),
      random_(seed),
      users_(sources.items.ids().size()),
      is_seen_(users_.size()) {
  const Factors& vectors = sources.taste.items().factors;
  std::vector<float> squares(vectors.width());
  for (size_t item = 0; item < vectors.rows(); ++item) AddSquares(vectors.Row(item), squares);
  whitening_ = WhiteningOf(std::move(squares), sources.taste.FoldIn());

  for (const Example& pair : known) ++users_[pair.second];
  std::vector<std::pair<float, uint32_t>> by_users;
  for (uint32_t item = 0; item < users_.size(); ++item) {
    if (IsListed(item)) known_items_.push_back(item);
    if (users_[item] == 0) continue;
    by_users.emplace_back(users_[item], item);
    NoteEvent(item, /*is_new_pair=*/false);
  }
  AddBest(by_users, kCommonItems, common_items_);
  if (sources.towers != nullptr) AddBest(by_users, kItemsForTowers, tower_items_);
  std::ranges::sort(common_items_);
  std::ranges::sort(tower_items_);
}

void TrialMaker::Expect(std::vector<uint32_t> users, const PairMatrix& seen) {
  std::ranges::sort(users);
  users.erase(std::unique(users.begin(), users.end()), users.end());
  const AlsSolver::Side& items = sources_.taste.items();
  Factors rows(users.size(), items.factors.width());
  for (size_t i = 0; i < users.size(); ++i)
    std::ranges::copy(sources_.taste.users().factors.Row(users[i]), rows.Row(i).begin());
  auto lists = BestItems(users, rows, items.factors, items.biases, seen, kByTaste);
  for (size_t i = 0; i < users.size(); ++i) best_by_taste_[users[i]] = std::move(lists[i]);
}

void TrialMaker::NoteEvent(uint32_t item, bool is_new_pair) {
  if (is_new_pair && !IsListed(item)) known_items_.push_back(item);
  if (is_new_pair) ++users_[item];
  Promote(item, users_[item], leaders_.back());
  const double visits = sources_.trends.clock().visits();
  const TrendParts counts =
      sources_.trends.TrendOf(item, sources_.weights.trending()).CountsAt(sources_.weights, visits);
  for (size_t part = 0; part < kTrendParts; ++part) {
    if (counts[part] > 0)
      Promote(item, std::log2(counts[part]) + visits / TrendHalfLife(sources_.weights, part),
              leaders_[part]);
  }
}

absl::StatusOr<TrialMaker::UserFeatures> TrialMaker::FeaturesOf(const Subject& subject) {
  const std::span<const Event> events = subject.events;
  const VisitClock& clock = sources_.trends.clock();
  PairFeaturesByItem notes;
  notes.reserve(std::min<size_t>(events.size(), 24) * 64);
  const std::vector<LatestItem> latest_items =
      LatestItemsOf(events, sources_.weights, sources_.goal, clock);
  const Factors& vectors = sources_.taste.items().factors;
  std::vector<float> rows;
  for (const LatestItem& latest : latest_items)
    rows.insert(rows.end(), vectors.Row(PlaceOf(latest.item)).begin(),
                vectors.Row(PlaceOf(latest.item)).end());
  for (const LatestItem& latest : LatestForNext(latest_items)) {
    RETURN_IF_ERROR(sources_.transitions.Load({&latest.item, 1}));
    const float discount = ChanceDiscount(users_[PlaceOf(latest.item)]);
    sources_.transitions.ForEachFrom(latest.item, [&](kvstore::Id item, float link) {
      const float weight = link * discount * ChanceDiscount(users_[PlaceOf(item)]);
      PairFeatures& own = notes[PlaceOf(item)];
      AddCounts(latest.type * kColumnsOfClass + kFirstNextColumn, latest.weights, weight,
                own.counts);
      own.next += weight * std::accumulate(latest.weights.begin(), latest.weights.end(), 0.0F);
    });
  }
  for (const Event& event : events) {
    const RepeatParts fades = RepeatFades(sources_.weights, clock.AgeOf(event.time));
    const size_t type = ClassOf(sources_.weights, event.type, sources_.goal);
    PairFeatures& own = notes[PlaceOf(event.item)];
    AddCounts(type * kColumnsOfClass + kFirstRepeatColumn, fades, 1, own.counts);
    own.repeat += std::accumulate(fades.begin(), fades.end(), 0.0F);
    own.just_had = std::max(own.just_had, JustHad(event, events, clock));
    own.in_request = event.time == kInRequest;
  }
  return UserFeatures{subject.user,
                      RecentTasteOf(latest_items, SituationOf(!subject.user, events, clock), rows,
                                    vectors.width(), whitening_),
                      std::move(notes), MatchesOf(subject), TowerOf(subject)};
}

std::vector<float> TrialMaker::MatchesOf(const Subject& subject) const {
  const FitItems& items = sources_.items;
  if (items.index().size() == 0) return {};
  UserItems own = UserItems::Of(subject.events, kMaxLatestItems);
  own.FillUp(PlacesToIds(subject.seen), kMaxLatestItems);
  for (kvstore::Id& item : own.ids) item = items.ids()[PlaceOf(item)];
  std::vector<float> matches(users_.size());
  items.index().AddMatches(items.index().ProfileOf(own.ids, own.dated), items.places(), matches);
  return matches;
}

std::vector<float> TrialMaker::TowerOf(const Subject& subject) const {
  if (sources_.towers == nullptr) return {};
  UserItems own = UserItems::Of(subject.events, PooledItems::kMaxDated);
  if (own.dated < PooledItems::kMaxDated)
    own.FillUp(PlacesToIds(subject.seen), PooledItems::kMaxItems);
  return sources_.towers->VectorOf(own);
}

void TrialMaker::AddBestBy(std::span<const float> user, const Factors& vectors,
                           std::span<const uint32_t> pool, bool seen,
                           std::vector<uint32_t>& items) const {
  if (IsZeroVector(user)) return;
  std::vector<std::pair<float, uint32_t>> scored;
  scored.reserve(pool.size());
  for (const uint32_t item : pool) {
    if (is_seen_[item] != seen || users_[item] == 0) continue;
    AddRowDots(user.size(), user, vectors.Row(item), {&scored.emplace_back(0, item).first, 1});
  }
  AddBest(scored, kByTaste, items);
}

// Returns the seen items, or else the unseen ones, that some signal puts high.
std::vector<uint32_t> TrialMaker::Contenders(const UserFeatures& known, bool seen,
                                             std::span<const uint32_t> seen_items) const {
  std::vector<uint32_t> items;
  const auto is_eligible = [&](uint32_t item) {
    return is_seen_[item] == seen && users_[item] > 0;
  };
  for (const auto& [sum, count] :
       {std::pair(&PairFeatures::next, kByNext), std::pair(&PairFeatures::repeat, kByRepeat)}) {
    std::vector<std::pair<float, uint32_t>> ranked;
    for (const auto& [item, own] : known.notes) {
      if (own.*sum > 0 && is_eligible(item)) ranked.emplace_back(own.*sum, item);
    }
    AddBest(ranked, count, items);
  }
  for (const auto& leaders : leaders_) {
    const size_t end = items.size() + kByEachTrend;
    for (const auto& [key, item] : leaders) {
      if (items.size() < end && is_eligible(item)) items.push_back(item);
    }
  }
  std::array<std::vector<std::pair<float, uint32_t>>, 2> matched;  // Of all items, and of the new.
  for (uint32_t item = 0; item < known.matches.size(); ++item) {
    if (known.matches[item] == 0 || is_seen_[item] != seen) continue;
    matched[0].emplace_back(known.matches[item], item);
    matched[1].emplace_back(known.matches[item] * Newness(users_[item]), item);
  }
  for (auto& ranked : matched) AddBest(ranked, kByContent, items);
  if (sources_.towers != nullptr)
    AddBestBy(known.tower, sources_.towers->items, seen ? seen_items : tower_items_, seen, items);

  const Factors& tastes = sources_.taste.items().factors;
  AddBestBy(known.recent_taste, tastes, seen ? seen_items : common_items_, seen, items);
  if (!known.user) return items;
  if (seen)
    AddBestBy(sources_.taste.users().factors.Row(*known.user), tastes, seen_items, seen, items);
  std::ranges::copy_if(best_by_taste_.at(*known.user), std::back_inserter(items), is_eligible);
  return items;
}

Trial::Candidate TrialMaker::Describe(const UserFeatures& known, uint32_t item,
                                      Trial& trial) const {
  Trial::Candidate candidate{.users = users_[item],
                             .content = known.matches.empty() ? 0 : known.matches[item],
                             .first_count = static_cast<uint32_t>(trial.counts.size()),
                             .seen = is_seen_[item]};
  if (sources_.towers != nullptr)
    AddRowDots(known.tower.size(), known.tower, sources_.towers->items.Row(item),
               {&candidate.towers, 1});
  const AlsSolver::Side& items = sources_.taste.items();
  if (item >= items.factors.rows()) return candidate;  // It has only details.

  const std::span<const float> vector = items.factors.Row(item);
  candidate.taste = items.biases[item];
  if (known.user)
    AddRowDots(vector.size(), sources_.taste.users().factors.Row(*known.user), vector,
               {&candidate.taste, 1});
  AddRowDots(vector.size(), known.recent_taste, vector, {&candidate.recent_taste, 1});
  for (size_t type = 0; type < sources_.trends.classes(); ++type) {
    const TrendParts counts = sources_.trends.CountsOf(item, type);
    for (uint32_t part = 0; part < kTrendParts && counts[part] >= kNegligibleCount; ++part)
      trial.counts.push_back({counts[part], static_cast<uint32_t>(type * kColumnsOfClass + part)});
  }
  if (const auto own = known.notes.find(item); own != known.notes.end()) {
    trial.counts.insert(trial.counts.end(), own->second.counts.begin(), own->second.counts.end());
    candidate.just_had = own->second.just_had;
    candidate.in_request = own->second.in_request;
  }
  candidate.counts = trial.counts.size() - candidate.first_count;
  return candidate;
}

absl::StatusOr<Trial> TrialMaker::Make(Trial::Sort sort, const Subject& subject,
                                       std::span<const uint32_t> wanted) {
  ASSIGN_OR_RETURN(const UserFeatures known, FeaturesOf(subject));
  for (const uint32_t item : subject.seen) is_seen_[item] = true;
  Trial trial{sort, SituationOf(!subject.user, subject.events, sources_.trends.clock())};
  std::map<uint32_t, float> masses;  // Of the candidates.
  for (const uint32_t item : wanted) {
    ++(is_seen_[item] ? trial.wanted_seen : trial.wanted_unseen);
    if (IsListed(item)) masses[item] = 1;
  }
  for (const bool seen : {false, true}) {
    if (seen && subject.seen.empty()) continue;
    for (const uint32_t item : Contenders(known, seen, subject.seen)) masses[item] = 1;
    const std::span<const uint32_t> pool = seen ? subject.seen : known_items_;
    std::map<uint32_t, float> sample;
    for (size_t n = 0; n < kSampled; ++n) {
      const uint32_t item = pool[random_() % pool.size()];
      if (is_seen_[item] == seen && IsListed(item))
        sample[item] += static_cast<float>(pool.size()) / kSampled;
    }
    masses.merge(sample);
  }
  for (const auto& [item, mass] : masses) {
    Trial::Candidate& candidate = trial.candidates.emplace_back(Describe(known, item, trial));
    candidate.log_mass = std::log(mass);
    candidate.wanted = std::ranges::binary_search(wanted, item);
  }
  for (const uint32_t item : subject.seen) is_seen_[item] = false;
  trial.counts.shrink_to_fit();
  trial.candidates.shrink_to_fit();
  return trial;
}

}  // namespace factord::engine
