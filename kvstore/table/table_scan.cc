#include "kvstore/table/table_scan.h"

#include <algorithm>

namespace factord::kvstore {

bool ScanProgress::Claim(Slot slot) {
  if (!IsAhead(slot) || preserved[slot]) return false;
  preserved[slot] = true;
  return true;
}

TableScan::TableScan(std::shared_ptr<const Table> table, Overwritten overwritten)
    : table_(std::move(table)),
      overwritten_(overwritten),
      steps_(table_->info().steps()),
      timed_(table_->expires()),
      progress_(table_->index()),
      skipped_(progress_.preserved) {}

size_t TableScan::batch_rows() const {
  return std::clamp<size_t>(kScanFloats / table_->record_width(), 1, kScanIds);
}

RowUpdate TableScan::Copy(std::span<const Slot> slots) const {
  const size_t width = table_->record_width();
  RowUpdate rows{table_->info().name(), std::vector<Id>(slots.size()), Floats(slots.size() * width),
                 steps_};
  for (size_t i = 0; i < slots.size(); ++i) {
    rows.ids[i] = table_->index().IdAt(slots[i]);
    table_->ReadAt(slots[i], std::span(rows.records).subspan(i * width, width));
    if (timed_) rows.times.push_back(table_->TimeAt(slots[i]));
  }
  return rows;
}

RowUpdate TableScan::Next() {
  std::vector<Slot> slots;
  for (const size_t most = batch_rows(); slots.size() < most && !done(); ++progress_.next) {
    if (!skipped_[progress_.next]) slots.push_back(progress_.next);
  }
  return Copy(slots);
}

void TableScan::Preserve(const WriteBatch& change, const Spool& spool) {
  std::vector<Slot> slots;
  const auto claim = [&](Slot slot, bool skip) {
    if (progress_.Claim(slot)) slots.push_back(slot);
    if (skip && progress_.IsAhead(slot)) skipped_[slot] = true;
  };
  for (const RowUpdate& update : change.rows) {
    if (update.table != table_->info().name()) continue;
    for (size_t i = 0; i < update.ids.size(); ++i) {
      claim(table_->SlotOf(update, i), overwritten_ == Overwritten::kSkipped);
    }
  }
  for (const TableIds& deletion : change.deletions) {
    if (deletion.table != table_->info().name()) continue;
    for (const Id id : deletion.ids) claim(table_->index().Find(id), /*skip=*/true);
  }
  for (size_t first = 0; first < slots.size(); first += batch_rows()) {
    WriteBatch old;
    old.rows.push_back(
        Copy(std::span(slots).subspan(first, std::min(batch_rows(), slots.size() - first))));
    spool(old);
  }
}

}  // namespace factord::kvstore
