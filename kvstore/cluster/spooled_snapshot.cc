#include "kvstore/cluster/spooled_snapshot.h"

#include "kvstore/file/draft.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {

absl::StatusOr<std::shared_ptr<SpooledSnapshot>> SpooledSnapshot::Take(NodeContext& node,
                                                                       Follower& follower,
                                                                       const Choose& choose) {
  constexpr int kMaxTries = 3;
  for (int tries = 1;; ++tries) {
    auto snapshot = std::make_shared<SpooledSnapshot>();
    const absl::Status status = snapshot->Spool(node, follower, choose);
    if (status.ok()) return snapshot;
    if (!absl::IsAborted(status) || tries == kMaxTries) return status;
  }
}

absl::Status SpooledSnapshot::Spool(NodeContext& node, Follower& follower, const Choose& choose) {
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(node.options.files, node.scratch));
  spool_ = std::move(draft).Unlink();
  ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::Begin(*spool_));
  const auto spool = [&](const Cells& cells) {
    RecordToWrite record;
    *record.message.mutable_cells() = cells;
    return writer.Append(record);
  };

  Follower::Turn turn = follower.TakeTurn();
  RETURN_IF_ERROR(follower.CheckReadable());
  ASSIGN_OR_RETURN(auto names, choose(follower.state(), follower.ViewBy(follower.NewReader())));
  std::vector<Follower::Scan> scans;
  scans.reserve(names.size());
  for (std::string& name : names) scans.push_back({.part = std::move(name), .take = spool});
  ASSIGN_OR_RETURN(changes_, follower.Capture(scans, turn));

  state_ = follower.state();
  ASSIGN_OR_RETURN(names, choose(state_, follower.ViewBy(follower.NewReader())));
  for (const std::string& name : names)
    names_[changed_places_.emplace_back(PartOf(state_, name).place())] = name;
  ASSIGN_OR_RETURN(reader_, RecordReader::Open(*spool_));
  return absl::OkStatus();
}

absl::StatusOr<bool> SpooledSnapshot::Refill() {
  next_ = 0;
  source_.clear();
  if (reader_->offset() < reader_->size()) {
    ASSIGN_OR_RETURN(Record record, reader_->Next());
    spooled_ = std::move(*record.message.mutable_cells());
    place_ = spooled_.place();
    source_ = Unpack(spooled_);
    std::erase_if(source_, [this](const Cell& cell) { return changes_->Has(place_, cell.id); });
    return true;
  }
  if (changed_places_.empty()) return false;
  place_ = changed_places_.front();
  changed_places_.pop_front();
  source_ = changes_->CellsOf(place_);
  std::erase_if(source_, [](const Cell& cell) { return cell.value.empty(); });
  return true;
}

absl::StatusOr<std::optional<WriteBatch>> SpooledSnapshot::NextBatch() {
  constexpr size_t kBatchBytes = 256 << 10;
  while (next_ == source_.size()) {
    ASSIGN_OR_RETURN(const bool more, Refill());
    if (more) continue;
    RETURN_IF_ERROR(CheckCounts());
    return std::nullopt;
  }
  const size_t first = next_;
  for (size_t bytes = 0; next_ < source_.size() && bytes < kBatchBytes; ++next_)
    bytes += sizeof(Cell) + source_[next_].value.size();
  const std::string& name = names_.at(place_);
  WriteBatch batch =
      BatchOf(name, PartOf(state_, name), std::span(source_).subspan(first, next_ - first));
  const std::optional<LinkSet> links = LinkSetIn(name);
  counts_[place_] += links ? batch.In(*links).size() : next_ - first;
  return batch;
}

absl::Status SpooledSnapshot::CheckCounts() {
  for (const auto& [place, name] : names_)
    RETURN_IF_ERROR(CheckCount(name, PartOf(state_, name), counts_[place]));
  return absl::OkStatus();
}

absl::StatusOr<bool> SpooledSnapshot::Next(const std::function<void(const RowUpdate&)>& take) {
  ASSIGN_OR_RETURN(const std::optional<WriteBatch> batch, NextBatch());
  if (batch) take(batch->rows.front());
  return batch.has_value();
}

}  // namespace factord::kvstore::cluster
