#include "engine/kinds/dot_product/tables.h"

#include <initializer_list>
#include <string>

namespace factord::engine {
namespace {

v1::EmbeddingOp& AddEmbedding(v1::Graph& graph, const std::string& table, const char* ids,
                              int width) {
  v1::Node& node = *graph.add_nodes();
  node.set_name(table);
  node.set_group(kEmbeddingGroup);
  v1::EmbeddingOp& op = *node.mutable_embedding();
  op.set_table(table);
  op.set_ids(ids);
  op.set_width(width);
  return op;
}

v1::SparseDotOp& AddSparseDot(v1::Graph& graph, const char* name, const char* table, int width) {
  v1::Node& node = *graph.add_nodes();
  node.set_name(name);
  node.set_group(kEmbeddingGroup);
  v1::SparseDotOp& op = *node.mutable_sparse_dot();
  op.set_table(table);
  op.set_bags(kFeatures);
  op.set_width(width);
  return op;
}

// Adds a node to the dense group. The last one added is the output.
v1::Node& AddNode(v1::Graph& graph, const std::string& name,
                  std::initializer_list<std::string> inputs) {
  v1::Node& node = *graph.add_nodes();
  node.set_name(name);
  node.set_group(kDenseGroup);
  for (const std::string& input : inputs) node.add_inputs(input);
  graph.set_output(name);
  return node;
}

// Mean + user bias + item bias + the dot product of two embeddings.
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

// Embedding, ReLU and a dense layer on each side, then the dot product.
v1::Graph NeuralMfGraph(int factors, v1::Task task) {
  v1::Graph graph;
  for (const SideNames& side : {kUserSide, kItemSide}) {
    v1::EmbeddingOp& op = AddEmbedding(graph, side.weights, side.ids, factors);
    // Random rows would start with half of their units dead, and with noise that outweighs what a
    // ranking has to learn. The random dense layers are enough to set the units apart.
    if (task == v1::TASK_RANK) op.mutable_initializer()->set_constant(0.15);
  }
  AddNode(graph, "relu_user", {kUserWeight}).mutable_relu();
  AddNode(graph, "relu_item", {kItemWeight}).mutable_relu();
  AddNode(graph, "fc_user", {"relu_user"}).mutable_dense()->set_units(factors);
  AddNode(graph, "fc_item", {"relu_item"}).mutable_dense()->set_units(factors);
  AddNode(graph, "score", {"fc_user", "fc_item"}).mutable_dot();
  return graph;
}

// A constant + a weight for each feature + the dot product of each pair of features' factors.
// The sum over pairs is half of the square of the sum, less half of the sum of the squares.
v1::Graph FmGraph(int factors) {
  v1::Graph graph;
  AddSparseDot(graph, "linear", kFmLinear, 1).mutable_initializer()->set_constant(0);
  AddSparseDot(graph, "factors", kFmFactors, factors);
  AddSparseDot(graph, "squares", kFmFactors, factors).set_squared(true);
  AddNode(graph, "square", {"factors", "factors"}).mutable_dot();
  AddNode(graph, "plus", {"square"}).mutable_scale()->set_factor(0.5);
  AddNode(graph, "minus", {"squares"}).mutable_scale()->set_factor(-0.5);
  AddNode(graph, "sum", {"linear", "plus", "minus"}).mutable_add();
  AddNode(graph, "score", {"sum"}).mutable_bias()->set_table(kFmConstant);
  return graph;
}

}  // namespace

v1::Graph GraphOf(const v1::ModelSpec& spec) {
  if (spec.kind() == v1::KIND_MF) return MfGraph(spec.factors());
  if (spec.kind() == v1::KIND_NEURAL_MF) return NeuralMfGraph(spec.factors(), spec.task());
  if (spec.kind() == v1::KIND_FM) return FmGraph(spec.factors());
  return spec.graph();
}

}  // namespace factord::engine
