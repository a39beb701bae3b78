#include "kvstore/cluster/reader.h"

#include <algorithm>
#include <set>

#include "kvstore/base/distinct_ids.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {

namespace {

constexpr size_t kKeysAtOnce = 16384;

}  // namespace

absl::Status Reader::CheckMarks(std::span<const Mark> marks) {
  for (const Mark& mark : marks) {
    if (local_copy_.overlay().digests().Has(mark.shard, mark.digest)) continue;
    miss_ = {local_copy_.state().generation(), /*stale=*/true, mark};
    return Unavailable("Valkey had other rows than this node expected; try again");
  }
  return absl::OkStatus();
}

// A shard that has been removed looks like one that format 1 has written.
absl::Status Reader::CheckGeneration() {
  const auto is_digested = [](const auto& part) { return part.second.is_digested(); };
  if (head_ == nullptr || std::ranges::all_of(local_copy_.state().parts(), is_digested))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const Head::Summary summary, head_->ReadSummary());
  if (summary.generation == local_copy_.state().generation()) return absl::OkStatus();
  miss_ = {local_copy_.state().generation(), /*stale=*/true};
  return Unavailable("the model was replaced during the call; try again");
}

absl::StatusOr<Shards::Fetched> Reader::Fetch(std::span<const Shards::Key> keys) {
  ASSIGN_OR_RETURN(Shards::Fetched fetched, node_.shards.Fetch(keys));
  RETURN_IF_ERROR(CheckMarks(fetched.marks));
  if (std::ranges::any_of(fetched.cells, &std::string_view::empty))
    RETURN_IF_ERROR(CheckGeneration());
  return fetched;
}

std::vector<uint32_t> Reader::FindHere(uint64_t place, std::span<const Id> ids,
                                       VisitCell visit) const {
  std::vector<uint32_t> misses = node_.cache.Find(local_copy_.ScopeOf(place), ids, visit);
  std::erase_if(misses, [&](uint32_t i) {
    const std::optional<std::string_view> cell = local_copy_.overlay().Find(place, ids[i]);
    if (cell) visit(i, *cell);
    return cell.has_value();
  });
  return misses;
}

void Reader::Foresee(std::function<std::vector<TableIds>()> rows) {
  foresee_ = std::move(rows);
  foreseen_.clear();
  foreseen_answers_.clear();
}

absl::Status Reader::FetchForeseen() {
  std::vector<Shards::Key> keys;
  for (const auto& [table, ids] : std::exchange(foresee_, {})()) {
    const Part& part = PartOf(local_copy_.state(), table);
    if (part.count() == 0 || keys.size() + ids.size() > kKeysAtOnce ||
        local_copy_.FindResident({table, ResidentPart::Form::kWeights}) != nullptr) {
      continue;
    }
    const std::vector<Id> distinct = Distinct(ids).ids;
    for (const uint32_t i : FindHere(part.place(), distinct, [](size_t, std::string_view) {}))
      keys.push_back({part.place(), distinct[i]});
  }
  ASSIGN_OR_RETURN(Shards::Fetched fetched, Fetch(keys));
  for (size_t i = 0; i < keys.size(); ++i) foreseen_[keys[i].place][keys[i].id] = fetched.cells[i];
  foreseen_answers_ = std::move(fetched.answers);
  return absl::OkStatus();
}

absl::Status Reader::ReadMisses(const Part& part, std::span<const Id> ids,
                                std::span<const uint32_t> positions, VisitCell visit) {
  if (foresee_) RETURN_IF_ERROR(FetchForeseen());
  const IdMap<std::string_view>& foreseen = foreseen_[part.place()];
  std::vector<Shards::Key> keys;
  for (const uint32_t i : positions) {
    if (!foreseen.contains(ids[i])) keys.push_back({part.place(), ids[i]});
  }
  ASSIGN_OR_RETURN(const Shards::Fetched fetched, Fetch(keys));
  auto next = fetched.cells.begin();
  std::vector<Cell> cells;
  for (const uint32_t i : positions) {
    const auto found = foreseen.find(ids[i]);
    visit(
        i,
        cells.emplace_back(Cell{ids[i], found == foreseen.end() ? *next++ : found->second}).value);
  }
  node_.cache.Put(local_copy_.ScopeOf(part.place()), cells);
  return absl::OkStatus();
}

absl::Status Reader::ReadCells(const Part& part, std::span<const Id> ids, VisitCell visit) {
  if (part.count() == 0) {
    for (size_t i = 0; i < ids.size(); ++i) visit(i, {});
    return absl::OkStatus();
  }
  const std::vector<uint32_t> misses = FindHere(part.place(), ids, visit);
  if (!misses.empty() && !may_block_) return WouldBlock();
  node_.cache.Count(ids.size() - misses.size(), misses.size());
  for (size_t first = 0; first < misses.size(); first += kKeysAtOnce) {
    const auto some =
        std::span(misses).subspan(first, std::min(kKeysAtOnce, misses.size() - first));
    RETURN_IF_ERROR(ReadMisses(part, ids, some, visit));
  }
  return absl::OkStatus();
}

absl::Status Reader::ScanCells(const Part& part, size_t shards, const TakeCells& take) {
  if (part.count() == 0) return absl::OkStatus();
  if (!may_block_) return WouldBlock();
  const Overlay& overlay = local_copy_.overlay();
  const auto take_unchanged = [&](const Cells& packed) {
    std::vector<Cell> cells = Unpack(packed);
    std::erase_if(
        cells, [&](const Cell& cell) { return overlay.Find(part.place(), cell.id).has_value(); });
    return take(cells);
  };
  ASSIGN_OR_RETURN(const std::vector<Mark> marks,
                   node_.shards.Scan(part.place(), shards, take_unchanged));
  RETURN_IF_ERROR(CheckMarks(marks));
  RETURN_IF_ERROR(CheckGeneration());
  return take(overlay.CellsOf(part.place()));
}

absl::Status Reader::ReadRows(const Table& table, std::span<const Id> ids, size_t columns,
                              std::span<float> out, std::span<Slot> slots) {
  const v1::Table& info = table.info();
  std::ranges::fill(slots, kNoSlot);
  if (columns == static_cast<size_t>(info.spec().width())) {
    if (const ResidentPart* const resident =
            local_copy_.FindResident({info.name(), ResidentPart::Form::kWeights})) {
      resident->table()->Read(ids, columns, out, slots);
      return absl::OkStatus();
    }
  }
  return ReadCells(PartOf(local_copy_.state(), info.name()), ids,
                   [&](size_t i, std::string_view cell) {
                     const std::span<float> row = out.subspan(i * columns, columns);
                     if (cell.empty())
                       return table.Read(ids.subspan(i, 1), columns, row, slots.subspan(i, 1));
                     DecodeRow(info.spec(), cell, row);
                     slots[i] = 0;
                   });
}

absl::StatusOr<TableIds> Reader::FindExpired(const Table& table, int64_t oldest_kept,
                                             uint64_t& cursor) {
  TableIds expired{table.info().name()};
  const Part& part = PartOf(local_copy_.state(), expired.table);
  ASSIGN_OR_RETURN(Cells stretch, node_.shards.ScanSome(part, cursor));
  std::vector<Id> suspects;
  for (const auto& [id, cell] : Unpack(scanned_.emplace_back(std::move(stretch)))) {
    if (TimeOfRow(part, cell) < oldest_kept) suspects.push_back(id);
  }
  // They may have been written since.
  RETURN_IF_ERROR(ReadCells(part, suspects, [&](size_t i, std::string_view cell) {
    if (!cell.empty() && TimeOfRow(part, cell) < oldest_kept) expired.ids.push_back(suspects[i]);
  }));
  return expired;
}

absl::StatusOr<std::vector<LinkCells>> Reader::ReadLinkCells(const Part& part,
                                                             std::span<const Id> sources) {
  std::vector<LinkCells> cells(sources.size());
  RETURN_IF_ERROR(ReadCells(part, sources, [&](size_t i, std::string_view root) {
    cells[i][sources[i].ToString()] = root;
  }));
  std::vector<Id> ids;
  std::vector<std::string*> pages;
  for (size_t i = 0; i < sources.size(); ++i) {
    for (std::string& id : LinkPagesOf(sources[i], cells[i].begin()->second)) {
      auto& [kept_id, page] = *cells[i].try_emplace(std::move(id)).first;
      ids.emplace_back(kept_id);
      pages.push_back(&page);
    }
  }
  RETURN_IF_ERROR(ReadCells(part, ids, [&](size_t i, std::string_view page) { *pages[i] = page; }));
  return cells;
}

absl::StatusOr<const PairTable*> Reader::LinksOf(LinkSet set, std::span<const Id> sources,
                                                 std::span<const Id> targets) {
  const Part& part = PartOf(local_copy_.state(), PartNameOf(set));
  PairTable& links = links_.emplace_back();
  ASSIGN_OR_RETURN(const auto own, ReadLinkCells(part, Distinct(sources).ids));
  for (const LinkCells& cells : own) {
    std::vector<Link> found;
    for (const auto& [id, cell] : cells) DecodeLinkCell(Id(id), cell, found);
    links.Write(found);
  }
  if (targets.empty()) return &links;

  const std::set<Id> wanted(targets.begin(), targets.end());
  RETURN_IF_ERROR(ScanCells(part, kShards, [&](std::span<const Cell> some) {
    std::vector<Link> found;
    for (const auto& [id, cell] : some) DecodeLinkCell(id, cell, found);
    std::erase_if(found, [&](const Link& link) { return !wanted.contains(link.target); });
    links.Write(found);
    return absl::OkStatus();
  }));
  return &links;
}

absl::StatusOr<std::vector<std::string_view>> Reader::ReadEventPages(std::span<const Id> ids) {
  const Part& part = PartOf(local_copy_.state(), PartNameOf(BlobSet::kEventPages));
  std::vector<std::string_view> pages(ids.size());
  RETURN_IF_ERROR(ReadCells(part, ids, [&](size_t i, std::string_view page) {
    pages[i] = event_pages_.emplace_back(page);
  }));
  return pages;
}

absl::StatusOr<ResidentPart*> Reader::Borrow(const ResidentPart::Key& key) {
  if (local_copy_.FindResident(key) == nullptr && load_) RETURN_IF_ERROR(load_(key));
  if (ResidentPart* const resident = local_copy_.FindResident(key)) return resident;
  miss_.resident = key;
  return may_block_ ? Unavailable("this node has yet to load {}; try again", key.part)
                    : WouldBlock();
}

absl::StatusOr<const Table*> Reader::BorrowTable(const std::string& name, bool sample) {
  ASSIGN_OR_RETURN(
      const ResidentPart* resident,
      Borrow({name, sample ? ResidentPart::Form::kSample : ResidentPart::Form::kWeights}));
  return resident->table().get();
}

absl::StatusOr<const BlobTable*> Reader::BorrowBlobs() {
  ASSIGN_OR_RETURN(ResidentPart * resident, Borrow({PartNameOf(BlobSet::kDetails)}));
  return &resident->blobs();
}

absl::StatusOr<const PairTable*> Reader::BorrowPopularity() {
  ASSIGN_OR_RETURN(ResidentPart * resident, Borrow({kCountsPart}));
  return &resident->links();
}

Sizes Reader::sizes() const {
  const State& state = local_copy_.state();
  return {PartOf(state, PartNameOf(LinkSet::kHistory)).count(),
          PartOf(state, PartNameOf(BlobSet::kDetails)).count(), local_copy_.resident_bytes()};
}

}  // namespace factord::kvstore::cluster
