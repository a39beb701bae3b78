#include "kvstore/cluster/cells.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <random>

#include "kvstore/cluster/link_cells.h"
#include "kvstore/optim/optimizer.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {
namespace {

void AddRowsOf(const std::string& name, const Part& part, std::span<const Cell> cells,
               WriteBatch& batch) {
  RowUpdate& rows = batch.rows.emplace_back(RowUpdate{.table = name, .steps = part.steps()});
  TableIds removed{name};
  const size_t width = RecordWidth(part.spec());
  rows.records.resize(cells.size() * width);
  for (const auto& [id, cell] : cells) {
    if (cell.empty()) {
      removed.ids.push_back(id);
      continue;
    }
    DecodeRow(part.spec(), cell, std::span(rows.records).subspan(rows.ids.size() * width, width));
    rows.ids.push_back(id);
    if (part.spec().expire_seconds() > 0) rows.times.push_back(TimeOfRow(part, cell));
  }
  rows.records.resize(rows.ids.size() * width);
  if (!removed.ids.empty()) batch.deletions.push_back(std::move(removed));
}

template <typename Set, size_t kSets>
std::optional<Set> SetIn(const std::array<Set, kSets>& sets, std::string_view part) {
  for (const Set set : sets) {
    if (part == PartNameOf(set)) return set;
  }
  return std::nullopt;
}

}  // namespace

const char* PartNameOf(LinkSet set) {
  return std::array{".links", ".backlinks", ".goals", ".transitions"}[static_cast<size_t>(set)];
}

const char* PartNameOf(BlobSet set) { return set == BlobSet::kDetails ? ".blobs" : ".events"; }

std::optional<LinkSet> LinkSetIn(std::string_view part) { return SetIn(kLinkSets, part); }
std::optional<BlobSet> BlobSetIn(std::string_view part) { return SetIn(kBlobSets, part); }

void AddCell(const Cell& cell, Cells& cells) {
  std::string& packed = *cells.mutable_packed();
  AppendId(cell.id, packed);
  AppendNumber<uint32_t>(cell.value.size(), packed);
  packed.append(cell.value);
}

std::vector<Cell> Unpack(const Cells& cells) {
  std::vector<Cell> unpacked;
  for (int i = 0; i < std::min(cells.ids_size(), cells.values_size()); ++i)
    unpacked.push_back({Id(cells.ids(i)), cells.values(i)});
  for (std::string_view rest = cells.packed(); !rest.empty();) {
    const Id id = TakeId(rest);
    const auto size = TakeNumber<uint32_t>(rest);
    rest.remove_prefix(unpacked.emplace_back(Cell{id, rest.substr(0, size)}).value.size());
  }
  return unpacked;
}

uint64_t NewStamp() {
  thread_local std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

const Part& PartOf(const State& state, std::string_view name) {
  const auto found = state.parts().find(std::string(name));
  return found == state.parts().end() ? Part::default_instance() : found->second;
}

uint64_t SerialAfter(const State& old) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::max<uint64_t>(SerialOf(old) + 1, now / std::chrono::microseconds(1));
}

absl::Status CheckCount(const std::string& name, const Part& part, uint64_t found) {
  if (found == part.count()) return absl::OkStatus();
  return DataLoss(
      "Valkey has {} entries of {}, and should have {}; it has lost data, so restore a checkpoint",
      found, Quoted(name), part.count());
}

Contents MetadataOf(const State& state) {
  Contents metadata;
  metadata.Install(
      {.settings = state.settings(), .statistics = state.statistics(), .round = state.round()});
  for (const auto& [name, part] : state.parts()) {
    if (!part.has_spec()) continue;
    const auto table = std::make_shared<Table>(name, part.spec());
    table->CountElsewhere(part.count(), part.steps());
    metadata.PutTable(table);
  }
  return metadata;
}

std::string EncodeRow(const v1::TableSpec& spec, Id id, std::span<const float> record,
                      uint64_t steps, Time time) {
  std::string cell;
  cell.reserve(sizeof(time) + record.size_bytes());
  AppendNumber(time, cell);
  if (spec.precision() != v1::PRECISION_BFLOAT16) return cell.append(AsBytes(record));
  std::vector<Bfloat16> narrow(record.size());
  NarrowRecord(record, id, steps, narrow.data());
  return cell.append(reinterpret_cast<const char*>(narrow.data()),
                     narrow.size() * sizeof(Bfloat16));
}

void DecodeRow(const v1::TableSpec& spec, std::string_view cell, std::span<float> out) {
  TakeNumber<Time>(cell);
  if (spec.precision() == v1::PRECISION_BFLOAT16) {
    for (float& value : out)
      value = std::bit_cast<float>(uint32_t{TakeNumber<Bfloat16>(cell)} << 16);
    return;
  }
  const size_t floats = std::min(out.size(), cell.size() / sizeof(float));
  std::memcpy(out.data(), cell.data(), floats * sizeof(float));
  std::ranges::fill(out.subspan(floats), 0);
}

Time TimeOfRow(const Part& part, std::string_view cell) {
  return std::max(TakeNumber<Time>(cell), part.expiring_since());
}

std::string EncodeCount(uint32_t count) {
  std::string cell;
  if (count > 0) AppendNumber(count, cell);
  return cell;
}

uint32_t DecodeCount(std::string_view cell) { return TakeNumber<uint32_t>(cell); }

WriteBatch BatchOf(const std::string& name, const Part& part, std::span<const Cell> cells) {
  WriteBatch batch;
  if (part.has_spec()) AddRowsOf(name, part, cells, batch);
  const std::optional<BlobSet> blobs = BlobSetIn(name);
  const std::optional<LinkSet> links = LinkSetIn(name);
  for (const auto& [id, cell] : cells) {
    if (blobs) batch.In(*blobs).push_back({id, std::string(cell)});
    if (links) DecodeLinkCell(id, cell, batch.In(*links));
  }
  return batch;
}

}  // namespace factord::kvstore::cluster
