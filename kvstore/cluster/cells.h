// The encoding of a model in Valkey. A model is a State and some parts, such as tables. A part maps
// ids to bytes, and each such value is a cell; an empty cell is an absent one. A part's place is
// the number in its keys. docs/formats.md has the layout.

#ifndef FACTORD_KVSTORE_CLUSTER_CELLS_H_
#define FACTORD_KVSTORE_CLUSTER_CELLS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "factord/storage/v1/cluster.pb.h"
#include "kvstore/base/packing.h"
#include "kvstore/table/contents.h"

namespace factord::kvstore::cluster {

using storage::v1::Cells;
using storage::v1::Entry;
using storage::v1::Part;
using storage::v1::State;

// Every write gives its state this format version. A node opens any version up to it.
inline constexpr uint32_t kClusterFormat = 2;

// The names of the parts that are not tables. No table can have such a name.
const char* PartNameOf(LinkSet set);
const char* PartNameOf(BlobSet set);
inline constexpr const char* kCountsPart = ".counts";  // Of the links to each target.

// These return the set that a part holds, if any.
std::optional<LinkSet> LinkSetIn(std::string_view part);
std::optional<BlobSet> BlobSetIn(std::string_view part);

// A cell with its id. It borrows both.
struct Cell {
  Id id;
  std::string_view value;
};

void AddCell(const Cell& cell, Cells& cells);
// Returns the cells, which borrow from `cells`.
std::vector<Cell> Unpack(const Cells& cells);

// Returns a random number other than 0, which identifies a state or a place.
uint64_t NewStamp();

// Returns the named part, or an empty one if the state has none.
const Part& PartOf(const State& state, std::string_view name);

// Returns the state's serial, for which format 1 has only the version.
inline uint64_t SerialOf(const State& state) { return std::max(state.serial(), state.version()); }

// Returns the serial for a state that does not simply continue `old`. It is taken from the clock,
// since Valkey may have dropped later states than that.
uint64_t SerialAfter(const State& old);

// Returns DATA_LOSS unless a full scan has `found` as many entries as the part should have.
absl::Status CheckCount(const std::string& name, const Part& part, uint64_t found);

// Returns contents with the state's settings and tables, but no rows, links or blobs.
Contents MetadataOf(const State& state);

std::string EncodeRow(const v1::TableSpec& spec, Id id, std::span<const float> record,
                      uint64_t steps, Time time);

// Fills `out` with the start of the row's record. What the cell lacks becomes 0, which is the state
// of a new optimizer.
void DecodeRow(const v1::TableSpec& spec, std::string_view cell, std::span<float> out);
Time TimeOfRow(const Part& part, std::string_view cell);

std::string EncodeCount(uint32_t count);
uint32_t DecodeCount(std::string_view cell);

// Returns a batch that adds these cells to contents that lack them, and removes the rows and blobs
// whose cells are empty. The batch borrows its ids.
WriteBatch BatchOf(const std::string& name, const Part& part, std::span<const Cell> cells);

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_CELLS_H_
