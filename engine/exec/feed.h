// The feed: a copy of the inputs and parameters that one run of a graph reads.

#ifndef FACTORD_ENGINE_EXEC_FEED_H_
#define FACTORD_ENGINE_EXEC_FEED_H_

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/graph/inputs.h"
#include "engine/graph/plan.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// The tables and inputs whose gradients a run must compute. In these tables an unknown id starts
// from its initial value. In any other it reads as zeros, so that the answer comes from what is
// known.
struct Wanted {
  std::set<std::string> tables;
  std::set<std::string> inputs;
  bool with_state = false;  // Whether those tables' whole records are read, to be stepped.
  bool in_place = false;    // Whether a Fit steps them, whose new rows start from no fallback.
};

// Everything that a graph reads for a slice. Rows are copied out, so that the store is free again
// while the graph runs. Of an embedding table it holds only the rows of the slice, once each. It
// borrows the inputs.
struct Feed {
  struct NodeData {
    size_t rows = 0;               // Of its value.
    SparseRows selection;          // For a node that reads by bags.
    std::span<const float> value;  // For a node that is fed.
    kvstore::Floats gathered;      // Holds that value, unless the inputs have it in one piece.
    std::vector<ColumnRun> runs;   // Of its value, as in Operands.
  };

  uint64_t version = 0;
  size_t examples = 0;
  std::vector<kvstore::RowUpdate> reads;  // As in the graph.
  std::vector<NodeData> nodes;
  std::map<std::string, std::vector<uint32_t>> positions;  // By input of ids: each example's row.

  // By example: whether each of its ids has a row in some table. If the graph has fallback rows,
  // one such id is enough.
  std::vector<bool> known;
};

// Copies out what `graph` reads for `slice`, and for its shared examples, which are the inputs'
// last. `inputs` must have been checked against the graph. Dense parameters get only their ids.
absl::StatusOr<Feed> ReadFeed(const Graph& graph, const kvstore::ReadView& view,
                              const Inputs& inputs, Slice slice, const Wanted& wanted);

// Returns the ids of a dense parameter's rows, with no records.
kvstore::RowUpdate IdsOfDense(const Parameter& parameter);

// Reads the rows of these ids for one of the graph's parameters. `guesses` are as for ReadRecords.
absl::StatusOr<kvstore::RowUpdate> ReadParameter(const Parameter& parameter,
                                                 const kvstore::ReadView& view,
                                                 const Wanted& wanted, std::vector<kvstore::Id> ids,
                                                 std::vector<kvstore::Slot> guesses = {});

// Gives the feed its dense parameters' values, for a run whose devices do not keep them.
absl::Status ReadDense(const Graph& graph, const kvstore::ReadView& view, const Wanted& wanted,
                       Feed& feed);

// Views the weights of rows that were read, which may have their state beside them.
inline Matrix WeightsOf(const kvstore::RowUpdate& rows, size_t width) {
  return Matrix::OnHost(rows.records, width,
                        rows.ids.empty() ? 0 : rows.records.size() / rows.ids.size());
}

// Returns the rows that the examples name, and the dense parameters of a single row. Larger ones
// are seldom read, since a workspace keeps them.
std::vector<kvstore::TableIds> RowsToScore(const Graph& graph, const Inputs& inputs);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_FEED_H_
