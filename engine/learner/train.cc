// The part of Train that is the same for every kind.

#include <algorithm>
#include <map>
#include <utility>

#include "engine/data/events.h"
#include "engine/data/id_tables.h"
#include "engine/data/labels.h"
#include "engine/data/outliers.h"
#include "engine/data/spec.h"
#include "engine/graph/loss.h"
#include "engine/learner/learner.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;

absl::Status CheckInputGradients(const Graph& graph, const Inputs& inputs,
                                 const std::set<std::string>& input_gradients) {
  auto matrices = graph.inputs;
  std::erase_if(matrices,
                [](const auto& input) { return input.second.form != InputForm::kMatrix; });
  size_t reply_floats = 0;
  for (const std::string& name : input_gradients) {
    reply_floats += inputs.values(name).size();
    if (matrices.contains(name)) continue;
    return InvalidArgument("input_gradients names {}; the graph's matrix inputs are {}",
                           Quoted(name), QuotedKeys(matrices));
  }
  if (reply_floats > kMaxReplyFloats) {
    return ResourceExhausted(
        "the reply would hold {} gradients, and the limit is {}; split the batch", reply_floats,
        kMaxReplyFloats);
  }
  return absl::OkStatus();
}

// An event with no positive strength is no example. It can only lower its pair's strength.
void SetAsideTheUninterested(EventBatch& batch) {
  const auto is_uninterested = [](float strength) { return strength <= 0; };
  if (std::erase_if(batch.labels, is_uninterested) == 0) return;
  std::vector<kvstore::Link> rest = EventsOf(batch.all);
  std::erase_if(rest, [&](const kvstore::Link& event) { return is_uninterested(event.value); });
  batch.interested = InputsOf(rest);
  batch.examples = rest.size();
}

absl::StatusOr<std::vector<kvstore::Link>> PairsForHistory(const Learner& learner,
                                                           const ReadView& view,
                                                           const EventBatch& batch) {
  if (!learner.spec().keep_history()) return std::vector<kvstore::Link>();
  if (!learner.ranks()) return batch.Changes();
  ASSIGN_OR_RETURN(const auto* history,
                   view.LinksOf(kvstore::LinkSet::kHistory, batch.all.ids(kUsers)));
  return SumStrengths(batch.Changes(), *history);
}

// Records whether the history still has only labels, once it has these pairs. `labelled` is false
// if the labels are defaults.
absl::Status NoteSums(const Learner& learner, const ReadView& view,
                      std::span<const kvstore::Link> pairs, bool labelled, EventBatch& batch) {
  if (pairs.empty() && !batch.interested) return absl::OkStatus();
  bool labels = labelled && !batch.interested &&
                HistoryHasLabels(learner.spec(), learner.graph(), batch.statistics,
                                 view.sizes().history_pairs);
  if (labels && learner.ranks()) {
    ASSIGN_OR_RETURN(const auto* history,
                     view.LinksOf(kvstore::LinkSet::kHistory, batch.all.ids(kUsers)));
    const auto is_old = [&](const kvstore::Link& pair) {
      return history->Find(pair.source, pair.target).has_value();
    };
    labels = pairs.size() == batch.examples && std::ranges::none_of(pairs, is_old);
  }
  batch.statistics.set_history_has_labels(labels);
  return absl::OkStatus();
}

// Adds the batch's events and goals to a write. They go when an event cancels their pair.
absl::Status RecordEvents(const std::string& goal, const ReadView& view, const EventBatch& batch,
                          kvstore::WriteBatch& write) {
  const std::vector<kvstore::Id> users = batch.all.DistinctIds(kUsers).ids;
  ASSIGN_OR_RETURN(kvstore::IdMap<EventList> lists, EventList::Read(view, users));
  const kvstore::PairTable* history = nullptr;
  if (batch.interested) {
    ASSIGN_OR_RETURN(history, view.LinksOf(kvstore::LinkSet::kHistory, users));
  }
  std::map<std::pair<kvstore::Id, kvstore::Id>, float> strengths;
  const std::vector<kvstore::Link> changes = EventsOf(batch.all);
  for (size_t i = 0; i < changes.size(); ++i) {
    const kvstore::Id user = changes[i].source;
    const Event event{batch.all.TimeOf(i), changes[i].target, batch.all.TypeOf(i)};
    if (changes[i].value > 0) {
      lists[user].Add(event);
      if (!goal.empty() && event.Reaches(goal)) write.goals.push_back({user, event.item, 1});
    }
    if (history == nullptr || changes[i].value == 0) continue;
    float& strength =
        strengths.try_emplace({user, event.item}, history->Find(user, event.item).value_or(0))
            .first->second;
    const kvstore::Link pair = WithStrength(strength, changes[i]);
    strength = pair.removed ? 0 : pair.value;
    if (!pair.removed) continue;
    lists[user].EraseIf([&](const Event& other) { return other.item == event.item; });
    if (!goal.empty()) write.goals.push_back({user, event.item, 0, /*removed=*/true});
  }
  for (const kvstore::Id user : users) lists[user].Write(user, write);
  return absl::OkStatus();
}

absl::StatusOr<Inputs> InFormOf(const Learner& learner, const Inputs& events,
                                kvstore::IdKeeper& keeper) {
  if (!events.columns().empty()) return events;
  Inputs other;
  if (const auto labels = events.all().find(kLabels); labels != events.all().end())
    other.Set(kLabels, labels->second);
  const auto features = events.all().find(kFeatures);
  const Bags* bags =
      features == events.all().end() ? nullptr : std::get_if<Bags>(&features->second);
  if (bags != nullptr && TakesPairs(learner.graph())) {
    for (const char* side : {kUsers, kItems}) other.Set(side, IdsInFeatures(*bags, side));
  } else if (bags == nullptr && learner.row_form().pairs_as_features()) {
    ASSIGN_OR_RETURN(Bags pairs, FeaturesOfPairs(events.ids(kUsers), events.ids(kItems), keeper));
    other.Set(kFeatures, std::move(pairs));
  } else {
    return events;
  }
  return other;
}

}  // namespace

absl::StatusOr<std::optional<Inputs>> Learner::Complete(const Inputs& inputs) const {
  if (encoder_.IsFor(inputs) || !LacksStrengths(spec().task(), inputs))
    return Encode(inputs, /*labelled=*/true);
  return WithUnitStrengths(inputs);
}

absl::StatusOr<EventBatch> Learner::CheckEvents(
    const Inputs& inputs, const std::set<std::string>& input_gradients) const {
  ASSIGN_OR_RETURN(const Graph* asked, FindRequestGraph(inputs.bucket()));
  EventBatch batch{inputs, input_gradients, *asked};
  ASSIGN_OR_RETURN(batch.examples, inputs.CheckForTraining(batch.graph));
  RETURN_IF_ERROR(CheckInputGradients(batch.graph, inputs, input_gradients));
  batch.labels.assign(inputs.values(kLabels).begin(), inputs.values(kLabels).end());
  RETURN_IF_ERROR(CheckLabels(batch.labels));
  RETURN_IF_ERROR(PrepareLabels(batch.graph, batch.labels));
  RETURN_IF_ERROR(CheckEventCount(batch.examples));
  return batch;
}

absl::StatusOr<EventBatch> Learner::OpenEvents(const ReadView& view, const Inputs& inputs,
                                               const std::set<std::string>& input_gradients) const {
  ASSIGN_OR_RETURN(EventBatch batch, CheckEvents(inputs, input_gradients));
  if (ranks()) SetAsideTheUninterested(batch);
  ASSIGN_OR_RETURN(batch.statistics, ReadStatistics(view));
  if (clamps_outliers()) batch.clamped_labels = ClampNewOutliers(batch.labels, batch.statistics);
  return batch;
}

absl::StatusOr<Learned> Learner::Train(const ReadView& view, const Inputs& inputs,
                                       const std::set<std::string>& input_gradients) const {
  ASSIGN_OR_RETURN(std::optional<Inputs> filled, Complete(inputs));
  ASSIGN_OR_RETURN(EventBatch batch, OpenEvents(view, filled ? *filled : inputs, input_gradients));
  Learned learned;
  if (batch.examples > 0 || solves_from_history()) {
    ASSIGN_OR_RETURN(learned, Learn(view, batch));
  }
  if (!solves_from_history()) {
    ASSIGN_OR_RETURN(learned.batch.links, PairsForHistory(*this, view, batch));
  }
  if (keeps_events()) RETURN_IF_ERROR(RecordEvents(GoalOf(spec()), view, batch, learned.batch));
  const bool encoded = filled && encoder_.IsFor(inputs);
  if (encoded) learned.batch.kept_ids = filled->keeper();
  RETURN_IF_ERROR(
      NoteSums(*this, view, learned.batch.links, /*labelled=*/!filled || encoded, batch));
  learned.batch.statistics = batch.statistics.SerializeAsString();
  learned.examples = batch.examples;
  learned.clamped_labels = batch.clamped_labels;
  return learned;
}

absl::StatusOr<Learned> Learner::DryRun(ReadView view, const Inputs& inputs,
                                        const std::set<std::string>& input_gradients) const {
  ASSIGN_OR_RETURN(const std::optional<Inputs> filled, Complete(inputs));
  ASSIGN_OR_RETURN(EventBatch batch, OpenEvents(view, filled ? *filled : inputs, input_gradients));
  if (batch.examples == 0) return Learned();
  ASSIGN_OR_RETURN(Learned learned, Preview(std::move(view), batch));
  learned.clamped_labels = batch.clamped_labels;
  return learned;
}

absl::StatusOr<Inputs> Learner::AdoptEvents(const Inputs& events, kvstore::IdKeeper& keeper) const {
  ASSIGN_OR_RETURN(Inputs own, InFormOf(*this, events, keeper));
  ASSIGN_OR_RETURN(const std::optional<Inputs> filled, Complete(own));
  RETURN_IF_ERROR(CheckEvents(filled ? *filled : own, {}).status());
  return own;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): an override may give the view up.
absl::StatusOr<Learned> Learner::Preview(ReadView view, EventBatch& batch) const {
  ASSIGN_OR_RETURN(const double loss, MeanSquaredError(view, batch));
  return Learned{.loss = loss};
}

absl::StatusOr<double> Learner::MeanSquaredError(const ReadView& view,
                                                 const EventBatch& batch) const {
  Inputs pairs;
  for (const char* name : {kUsers, kItems})
    pairs.Set(name, batch.events().all().find(name)->second);
  ASSIGN_OR_RETURN(const Scores scores, Learner::Score(view.Borrow(), pairs));
  double sum = 0;
  for (size_t i = 0; i < scores.values.size(); ++i) {
    const double label = ranks() ? 1 : batch.labels[i];
    sum += (scores.values[i] - label) * (scores.values[i] - label);
  }
  return sum / static_cast<double>(scores.values.size());
}

}  // namespace factord::engine
