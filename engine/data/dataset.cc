#include "engine/data/dataset.h"

#include <algorithm>
#include <utility>

#include "engine/data/outliers.h"

namespace factord::engine {

using kvstore::Slot;

PairRows::Sorted::Sorted(const kvstore::IdIndex& index) {
  std::vector<std::pair<kvstore::Id, Slot>> entries;
  for (Slot slot = 0; slot < index.size(); ++slot) {
    if (!index.IsFree(slot)) entries.emplace_back(index.IdAt(slot), slot);
  }
  std::ranges::sort(entries, [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& [id, slot] : entries) {
    ids.push_back(id);
    slots.push_back(slot);
  }
}

PairRows::PairRows(const kvstore::PairTable& links)
    : links_(links), users_(links.sources()), items_(links.targets()) {}

std::vector<Example> PairRows::Examples() const {
  std::vector<uint32_t> places(links_.targets().size());
  for (uint32_t item = 0; item < items_.slots.size(); ++item) places[items_.slots[item]] = item;

  std::vector<Example> examples;
  examples.reserve(links_.size());
  for (uint32_t user = 0; user < users_.slots.size(); ++user) {
    const size_t first = examples.size();
    for (const auto& [target, value] : links_.EdgesFrom(users_.slots[user])) {
      examples.push_back({user, places[target], value});
    }
    std::ranges::sort(std::span(examples).subspan(first), {}, &Example::second);
  }
  return examples;
}

std::vector<float> LabelsOf(std::span<const Example> examples) {
  std::vector<float> labels;
  labels.reserve(examples.size());
  for (const Example& example : examples) labels.push_back(example.label);
  return labels;
}

size_t ClampLabels(std::span<Example> examples) {
  std::vector<float> labels = LabelsOf(examples);
  const size_t outliers = ClampOutliers(labels);
  for (size_t i = 0; i < labels.size(); ++i) examples[i].label = labels[i];
  return outliers;
}

Inputs PairRows::InputsOf(std::span<const Example> examples) const {
  Inputs::Ids users(examples.size());
  Inputs::Ids items(examples.size());
  for (size_t i = 0; i < examples.size(); ++i) {
    users[i] = users_.ids[examples[i].first];
    items[i] = items_.ids[examples[i].second];
  }
  Inputs inputs;
  inputs.Set(kUsers, std::move(users));
  inputs.Set(kItems, std::move(items));
  return inputs;
}

v1::FitProgress PairRows::Counted() const {
  v1::FitProgress progress;
  progress.set_rows(links_.size());
  progress.set_users(users_.ids.size());
  progress.set_items(items_.ids.size());
  return progress;
}

}  // namespace factord::engine
