// The graph of mf, for either solver.

#ifndef FACTORD_ENGINE_KINDS_MF_GRAPH_H_
#define FACTORD_ENGINE_KINDS_MF_GRAPH_H_

#include "factord/v1/graph.pb.h"

namespace factord::engine {

// A score is the mean, the user's bias, the item's bias and the dot product of two embeddings.
v1::Graph MfGraph(int factors);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_MF_GRAPH_H_
