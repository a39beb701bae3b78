// The ops that have parameters. Other code gets them through FindOp.

#ifndef FACTORD_ENGINE_GRAPH_TABLE_OPS_H_
#define FACTORD_ENGINE_GRAPH_TABLE_OPS_H_

#include "engine/graph/ops.h"

namespace factord::engine {

const Op* EmbeddingOp();

// An embedding bag and a sparse dot are both a sparse matrix times rows.
const Op* LookupOp();
const Op* SquaredLookupOp();

const Op* DenseOp();
const Op* BiasOp();

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRAPH_TABLE_OPS_H_
