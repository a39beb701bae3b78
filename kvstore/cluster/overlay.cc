#include "kvstore/cluster/overlay.h"

namespace factord::kvstore::cluster {
namespace {

// A small write takes several times its encoding, most of it for its state.
size_t BytesOf(const Entry& entry) {
  size_t bytes = 4 * entry.state().ByteSizeLong();
  for (const Cells& cells : entry.cells()) bytes += cells.ByteSizeLong();
  return bytes;
}

}  // namespace

std::vector<std::vector<Cell>> Overlay::Add(SharedEntry entry) {
  constexpr size_t kAhead = 8;
  const uint64_t version = entry->state().version();
  std::vector<std::vector<Cell>> unpacked;
  for (const Cells& packed : entry->cells()) {
    Index& index = indexes_[packed.place()];
    const std::vector<Cell>& cells = unpacked.emplace_back(Unpack(packed));
    std::bitset<kShards> touched;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i + kAhead < cells.size()) index.prefetch({cells[i + kAhead]});
      const Latest& latest = *index.insert({cells[i]}).first;
      latest.cell = cells[i];
      latest.version = version;
      touched.set(Shard::Of(packed.place(), cells[i].id).number);
    }
    digests_.Add(*entry, packed.place(), touched);
  }
  entry_bytes_ += BytesOf(*entry);
  entries_.push_back(std::move(entry));
  Recharge();
  return unpacked;
}

std::vector<SharedEntry> Overlay::DropThrough(uint64_t version) {
  std::vector<SharedEntry> dropped;
  if (version <= applied_) return dropped;
  applied_ = version;
  digests_.DropBefore(version);
  for (auto& [place, index] : indexes_)
    absl::erase_if(index, [&](const Latest& latest) { return latest.version <= version; });
  std::erase_if(indexes_, [](const auto& index) { return index.second.empty(); });
  for (; !entries_.empty() && entries_.front()->state().version() <= version; entries_.pop_front())
    entry_bytes_ -= BytesOf(*dropped.emplace_back(std::move(entries_.front())));
  Recharge();
  return dropped;
}

void Overlay::Recharge() {
  size_t bytes = entry_bytes_;
  for (const auto& [place, index] : indexes_) bytes += 2 * index.size() * sizeof(Latest);
  charge_.Set(bytes);
}

std::optional<std::string_view> Overlay::Find(uint64_t place, Id id) const {
  const auto index = indexes_.find(place);
  if (index == indexes_.end()) return std::nullopt;
  const auto found = index->second.find({{id}});
  return found == index->second.end() ? std::nullopt : std::optional(found->cell.value);
}

std::vector<Cell> Overlay::CellsOf(uint64_t place) const {
  std::vector<Cell> cells;
  if (!indexes_.contains(place)) return cells;
  for (const Latest& latest : indexes_.at(place)) cells.push_back(latest.cell);
  return cells;
}

Overlay::Merged Overlay::Merge() const {
  Merged merged{.entries = entries_};
  for (const auto& [place, index] : indexes_) {
    std::vector<std::vector<Cell>> by_shard(kShards);
    for (const Latest& latest : index)
      by_shard[Shard::Of(place, latest.cell.id).number].push_back(latest.cell);
    for (size_t number = 0; number < kShards; ++number) {
      if (by_shard[number].empty()) continue;
      const Shard shard{place, number};
      merged.updates.push_back({shard, digests_.RunOf(shard), std::move(by_shard[number])});
    }
  }
  return merged;
}

}  // namespace factord::kvstore::cluster
