#include "kvstore/cluster/local_copy.h"

#include <utility>

namespace factord::kvstore::cluster {

ResidentPart* LocalCopy::FindResident(const ResidentPart::Key& key) const {
  const auto found = residents_.find(key);
  return found == residents_.end() ? nullptr : found->second.get();
}

size_t LocalCopy::resident_bytes() const {
  size_t bytes = 0;
  for (const auto& [key, resident] : residents_) bytes += resident->bytes();
  return bytes;
}

void LocalCopy::AddResident(std::unique_ptr<ResidentPart> resident) {
  const ResidentPart::Key key = resident->key();
  residents_.try_emplace(key, std::move(resident));
}

void LocalCopy::Install(const SharedEntry& entry) {
  const std::vector<std::vector<Cell>> unpacked = overlay_.Add(entry);
  state_ = entry->state();
  metadata_ = MetadataOf(state_);
  std::erase_if(residents_, [this](const auto& kept) {
    return !kept.second->Matches(PartOf(state_, kept.first.part));
  });
  const MemoryBudget& memory = node_.options.memory;
  for (int i = 0; i < entry->cells_size(); ++i) {
    const uint64_t place = entry->cells(i).place();
    const std::vector<Cell>& cells = unpacked[i];
    std::erase_if(residents_, [&](const auto& kept) {
      const Part& part = PartOf(state_, kept.first.part);
      if (part.place() != place) return false;
      const size_t before = kept.second->bytes();
      kept.second->Apply(part, cells);
      return kept.second->bytes() > before && memory.used() > memory.limit();
    });
    node_.cache.Put(ScopeOf(place), cells);
  }
}

LocalCopy::ResidentParts LocalCopy::Reset(const State& state, Overlay& overlay,
                                          const LocalCopy* staged) {
  std::swap(overlay_, overlay);
  state_ = state;
  metadata_ = MetadataOf(state_);
  epoch_ = staged == nullptr ? NewStamp() : staged->epoch_;
  return std::exchange(residents_, {});
}

}  // namespace factord::kvstore::cluster
