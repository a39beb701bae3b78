#include "engine/kinds/mf/graph.h"

#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/graph_builder.h"

namespace factord::engine {

v1::Graph MfGraph(int factors) {
  v1::Graph graph;
  AddEmbedding(graph, kUserWeight, kUsers, factors);
  AddEmbedding(graph, kItemWeight, kItems, factors);
  AddEmbedding(graph, kUserBias, kUsers, 1).mutable_initializer()->set_constant(0);
  AddEmbedding(graph, kItemBias, kItems, 1).mutable_initializer()->set_constant(0);
  AddNode(graph, "dot", {kUserWeight, kItemWeight}).mutable_dot();
  AddNode(graph, "sum", {"dot", kUserBias, kItemBias}).mutable_add();
  AddNode(graph, "score", {"sum"}).mutable_bias()->set_table(kMean);
  return graph;
}

}  // namespace factord::engine
