#include "engine/data/history.h"

#include <algorithm>

namespace factord::engine {

using kvstore::Link;

bool LacksStrengths(v1::Task task, const Inputs& inputs) {
  const auto labels = inputs.all().find(kLabels);
  const bool other_type =
      labels != inputs.all().end() && !std::holds_alternative<Inputs::Values>(labels->second);
  return task == v1::TASK_RANK && !other_type && inputs.values(kLabels).empty() &&
         !inputs.ids(kUsers).empty();
}

Inputs WithUnitStrengths(Inputs inputs) {
  inputs.Set(kLabels, inputs.Keep(std::vector<float>(inputs.ids(kUsers).size(), 1)));
  return inputs;
}

bool TakesPairs(const Graph& graph) {
  const auto takes_ids = [&](const char* name) {
    const auto found = graph.inputs.find(name);
    return found != graph.inputs.end() && found->second.form == InputForm::kIds;
  };
  return graph.inputs.size() == 2 && takes_ids(kUsers) && takes_ids(kItems);
}

bool HistoryHasLabels(const v1::ModelSpec& spec, const Graph& graph, const Statistics& statistics,
                      size_t pairs) {
  return pairs == 0 || statistics.history_has_labels() ||
         (spec.task() == v1::TASK_RATE && TakesPairs(graph));
}

std::vector<Link> EventsOf(const Inputs& inputs) {
  const auto users = inputs.ids(kUsers);
  const auto items = inputs.ids(kItems);
  const auto labels = inputs.values(kLabels);
  if (users.size() != labels.size() || items.size() != labels.size()) return {};
  std::vector<Link> links;
  links.reserve(labels.size());
  for (size_t i = 0; i < labels.size(); ++i) links.push_back({users[i], items[i], labels[i]});
  return links;
}

Inputs InputsOf(std::span<const Link> events) {
  Inputs::Ids users(events.size());
  Inputs::Ids items(events.size());
  std::vector<float> labels(events.size());
  std::ranges::transform(events, users.begin(), &Link::source);
  std::ranges::transform(events, items.begin(), &Link::target);
  std::ranges::transform(events, labels.begin(), &Link::value);
  Inputs inputs;
  inputs.Set(kUsers, std::move(users));
  inputs.Set(kItems, std::move(items));
  inputs.Set(kLabels, inputs.Keep(std::move(labels)));
  return inputs;
}

Link WithStrength(float before, Link event) {
  event.value = std::max(kvstore::PairTable::Sum(before, event.value), 0.0F);
  event.removed = event.value == 0;
  return event;
}

std::vector<Link> SumStrengths(std::vector<Link> events, const kvstore::PairTable& history) {
  std::ranges::stable_sort(events, [](const Link& a, const Link& b) {
    return a.source == b.source ? a.target < b.target : a.source < b.source;
  });
  std::vector<Link> totals;
  for (const Link& event : events) {
    if (totals.empty() || totals.back().source != event.source ||
        totals.back().target != event.target) {
      const float before = history.Find(event.source, event.target).value_or(0);
      totals.push_back({event.source, event.target, before});
    }
    totals.back() = WithStrength(totals.back().value, event);
  }
  std::erase_if(totals, [&](const Link& pair) {
    return pair.removed && !history.Find(pair.source, pair.target);
  });
  return totals;
}

size_t RemoveCancelled(kvstore::PairTable& pairs) {
  kvstore::IdKeeper keeper;
  std::vector<Link> cancelled;
  for (kvstore::Slot user = 0; user < pairs.sources().size(); ++user) {
    for (const auto& [item, strength] : pairs.EdgesFrom(user)) {
      if (strength > 0) continue;
      Link& pair = cancelled.emplace_back(
          Link{pairs.sources().IdAt(user), pairs.targets().IdAt(item), 0, /*removed=*/true});
      keeper.Keep(pair.source);
      keeper.Keep(pair.target);
    }
  }
  pairs.Write(cancelled);
  return cancelled.size();
}

}  // namespace factord::engine
