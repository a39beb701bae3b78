#include "kvstore/cluster/resident_part.h"

#include <algorithm>

#include "kvstore/cluster/link_cells.h"

namespace factord::kvstore::cluster {

ResidentPart::ResidentPart(Key key, const Part& part, MemoryBudget& memory)
    : key_(std::move(key)), charge_(memory) {
  constexpr size_t kSampleRows = size_t{1} << 16;
  if (key_.form == Form::kSample) {
    shards_ = std::clamp<size_t>(kShards * kSampleRows / (part.count() + 1), 1, kShards);
  }
  if (part.has_spec()) table_ = std::make_shared<Table>(key_.part, SpecFor(part));
}

v1::TableSpec ResidentPart::SpecFor(const Part& part) const {
  if (key_.form == Form::kAll) return part.spec();
  v1::TableSpec spec;
  spec.set_width(part.spec().width());
  spec.set_precision(part.spec().precision());
  *spec.mutable_initializer() = part.spec().initializer();
  return spec;
}

bool ResidentPart::Matches(const Part& part) const {
  return table_ == nullptr ||
         table_->info().spec().SerializeAsString() == SpecFor(part).SerializeAsString();
}

void ResidentPart::ApplyRows(Part part, std::span<const Cell> cells) {
  *part.mutable_spec() = table_->info().spec();
  std::vector<Cell> sample;
  if (shards_ < kShards) {
    std::ranges::copy_if(cells, std::back_inserter(sample), [&](const Cell& cell) {
      return Shard::Of(part.place(), cell.id).number < shards_;
    });
    cells = sample;
  }
  const WriteBatch batch = BatchOf(key_.part, part, cells);
  table_->Write(batch.rows.front(), batch.time);
  for (const TableIds& removed : batch.deletions) table_->Remove(removed.ids);
}

void ResidentPart::ClearLinks(std::span<const Cell> cells) {
  for (const Cell& cell : cells) {
    IdKeeper keeper;
    std::vector<Link> old = links_.From(SourceOfLinkCell(cell.id));
    std::erase_if(old, [&](const Link& link) { return !LinkCellCovers(cell.id, link.target); });
    for (Link& link : old) {
      keeper.Keep(link.target);
      link.removed = true;
    }
    links_.Write(old);
  }
}

void ResidentPart::Apply(const Part& part, std::span<const Cell> cells) {
  if (table_ != nullptr) {
    ApplyRows(part, cells);
  } else if (const std::optional<BlobSet> blobs = BlobSetIn(key_.part)) {
    blobs_.Write(BatchOf(key_.part, part, cells).In(*blobs));
  } else if (const std::optional<LinkSet> links = LinkSetIn(key_.part)) {
    links_.Write(BatchOf(key_.part, part, cells).In(*links));
  } else {
    for (const auto& [id, cell] : cells) links_.SetCount(id, DecodeCount(cell));
  }
  while (table_ != nullptr && !table_->IsCompact()) table_->Compact();
  while (!links_.IsCompact()) links_.Compact();
  while (!blobs_.IsCompact()) blobs_.Compact();
  charge_.Set((table_ == nullptr ? 0 : table_->bytes()) + links_.bytes() + blobs_.bytes());
}

}  // namespace factord::kvstore::cluster
