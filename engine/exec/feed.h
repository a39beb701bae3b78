// The feed: a copy of the inputs and parameters that one run of a graph reads.

#ifndef FACTORD_ENGINE_EXEC_FEED_H_
#define FACTORD_ENGINE_EXEC_FEED_H_

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/graph/inputs.h"
#include "engine/graph/plan.h"
#include "kvstore/table/read_view.h"
#include "kvstore/table/rows.h"

namespace factord::engine {

// The tables and inputs whose gradients a run must compute. In these tables an unknown id starts
// from its initial value. In any other it reads as zeros, so that the answer comes from what is
// known.
struct Wanted {
  std::set<std::string> tables;
  std::set<std::string> inputs;
};

// Everything that a graph reads for a slice, copied to host memory so that the
// store is free again while the graph runs. Of an embedding table it holds only
// the rows of the slice, once each.
struct Feed {
  struct NodeData {
    size_t rows = 0;        // Of its value.
    SparseRows selection;   // For a node that reads by bags.
    kvstore::Floats value;  // For a node that is fed.
  };

  uint64_t version = 0;
  size_t examples = 0;
  std::vector<kvstore::Rows> reads;  // As in the graph.
  std::vector<NodeData> nodes;
  std::map<std::string, SparseRows> spreads;  // By input of ids: each example's distinct id.
  std::vector<bool> known;  // By example: whether each of its ids has a row in some table.
};

// Copies out what `graph` reads for `slice`. `inputs` must have been checked against the graph.
// Unless `with_dense` is set, dense parameters get their ids and no values.
absl::StatusOr<Feed> ReadFeed(const Graph& graph, const kvstore::ReadView& view,
                              const Inputs& inputs, Slice slice, const Wanted& wanted,
                              bool with_dense);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_EXEC_FEED_H_
