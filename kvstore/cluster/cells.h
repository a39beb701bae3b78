// In a cluster, a model is a State and some parts, which map ids to bytes: the cells. An empty cell
// is an absent one. docs/formats.md lays them out.

#ifndef FACTORD_KVSTORE_CLUSTER_CELLS_H_
#define FACTORD_KVSTORE_CLUSTER_CELLS_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "factord/storage/v1/cluster.pb.h"
#include "kvstore/table/contents.h"

namespace factord::kvstore::cluster {

using storage::v1::Cells;
using storage::v1::Entry;
using storage::v1::Part;
using storage::v1::State;

// Every write gives its state this format version. A node opens any version up to it.
inline constexpr uint32_t kClusterFormat = 2;

// The parts that are no tables. No table can have such a name.
inline constexpr const char* kLinksPart = ".links";
inline constexpr const char* kBacklinksPart = ".backlinks";
inline constexpr const char* kCountsPart = ".counts";  // Of the links to each target.
inline constexpr const char* kBlobsPart = ".blobs";

// Never 0.
uint64_t NewStamp();

// An empty one if the state has none of that name.
const Part& PartOf(const State& state, const std::string& name);

// DATA_LOSS unless a scan of the whole part has `found` as much as it should.
absl::Status CheckCount(const std::string& name, const Part& part, uint64_t found);

// The state as contents with no rows, links or blobs.
Contents ShellOf(const State& state);

template <typename Number>
void AppendNumber(Number number, std::string& cell) {
  cell.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

// 0 if the cell has run out.
template <typename Number>
Number TakeNumber(std::string_view& cell) {
  Number number = 0;
  if (cell.size() >= sizeof(number)) std::memcpy(&number, cell.data(), sizeof(number));
  cell.remove_prefix(std::min(cell.size(), sizeof(number)));
  return number;
}

std::string EncodeRow(const v1::TableSpec& spec, Id id, std::span<const float> record,
                      uint64_t steps, Time time);

// The start of its record. What the cell lacks is 0, as is the state of a new optimizer.
void DecodeRow(const v1::TableSpec& spec, std::string_view cell, std::span<float> out);
Time TimeOfRow(const Part& part, std::string_view cell);

// The links of one source, by target. It borrows the text of its ids.
using Edges = std::map<Id, float>;
std::string EncodeEdges(const Edges& edges);
Edges DecodeEdges(std::string_view cell);

std::string EncodeCount(uint32_t count);
uint32_t DecodeCount(std::string_view cell);

// What would add these cells to contents that lack them, and remove the empty rows and blobs. It
// borrows its ids.
WriteBatch BatchOf(const std::string& name, const Part& part, const Cells& cells);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_CELLS_H_
