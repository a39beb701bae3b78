#include "kvstore/cluster/changes.h"

#include <algorithm>

#include "status/errors.h"

namespace factord::kvstore::cluster {

Changes::Changes(const State& start, const Overlay& overlay, const std::vector<std::string>& parts,
                 MemoryBudget& memory)
    : charge_(memory) {
  for (const auto& [name, part] : start.parts()) {
    if (std::ranges::count(parts, name) == 0) {
      ignored_.insert(part.place());
      continue;
    }
    for (const auto& [id, cell] : overlay.CellsOf(part.place()))
      cells_[part.place()][id.ToString()] = cell;
  }
}

void Changes::Add(const Entry& entry) {
  constexpr size_t kCellBytes = 96;
  if (ended_) return;
  size_t bytes = charge_.bytes();
  for (const Cells& cells : entry.cells()) {
    if (ignored_.contains(cells.place())) continue;
    for (const auto& [id, value] : Unpack(cells)) {
      const auto [cell, added] = cells_[cells.place()].try_emplace(id.ToString());
      const size_t before = cell->second.size();  // A user's links grow.
      cell->second = value;
      bytes += (added ? kCellBytes : 0) + std::max(value.size(), before) - before;
    }
  }
  const absl::Status room = charge_.RaiseTo(bytes);
  if (!room.ok())
    End(Within("rows changed during a scan, and could not be set aside", room)).IgnoreError();
}

absl::Status Changes::End(const absl::Status& status) {
  if (!std::exchange(ended_, true) && !status.ok()) {
    failure_ = status;
    cells_.clear();
    charge_.Set(0);
  }
  return failure_;
}

bool Changes::Has(uint64_t place, Id id) const {
  const auto found = cells_.find(place);
  return found != cells_.end() && found->second.contains(id.ToString());
}

std::vector<Cell> Changes::CellsOf(uint64_t place) const {
  std::vector<Cell> cells;
  if (!cells_.contains(place)) return cells;
  for (const auto& [id, value] : cells_.at(place)) cells.push_back({Id(id), value});
  return cells;
}

}  // namespace factord::kvstore::cluster
