#include "engine/kinds/two_tower/graph.h"

#include <string>

#include "engine/kinds/graph_builder.h"
#include "engine/learner/family.h"

namespace factord::engine {
namespace {

std::string AddPooling(v1::Graph& graph, const char* bags, const char* table, int width) {
  AddSparseDot(graph, bags, table, width).set_bags(bags);
  return bags;
}

// Adds a node that works beside the embeddings, so that less has to cross to the dense group.
v1::Node& AddHostNode(v1::Graph& graph, const std::string& name,
                      const std::vector<std::string>& inputs) {
  v1::Node& node = AddNode(graph, name, inputs);
  node.set_group(kEmbeddingGroup);
  return node;
}

Towers WithUserLayer(v1::Graph graph, const std::string& pooled, const std::string& last,
                     const std::string& item, int factors) {
  AddNode(graph, "joined", {pooled, last}).mutable_concat();
  AddNode(graph, "user_tower", {"joined"}).mutable_dense()->set_units(factors);
  AddNode(graph, "user", {pooled, "user_tower"}).mutable_add();
  AddNode(graph, "score", {"user", item}).mutable_dot();
  return {std::move(graph), "user", item};
}

}  // namespace

Towers KeptTowers(int factors) {
  v1::Graph graph;
  AddEmbedding(graph, kItemTower, kItems, factors);
  for (const char* bags : {kPooledItems, kLastItem}) AddPooling(graph, bags, kItemTower, factors);
  return WithUserLayer(std::move(graph), kPooledItems, kLastItem, kItemTower, factors);
}

Towers TowersToFit(int factors) {
  v1::Graph graph;
  AddEmbedding(graph, kItemTower, kItems, factors);
  AddHostNode(graph, "item", {kItemTower, AddPooling(graph, kItemTerms, kTermTower, factors)})
      .mutable_add();
  const auto add_dropped = [&](std::string name, const char* items, const char* terms,
                               const char* mask) {
    AddHostNode(graph, name + "_sum",
                {AddPooling(graph, items, kItemTower, factors),
                 AddPooling(graph, terms, kTermTower, factors)})
        .mutable_add();
    AddHostNode(graph, mask, {}).mutable_input()->set_width(factors);
    AddHostNode(graph, name, {name + "_sum", mask}).mutable_multiply();
    return name;
  };
  const std::string pooled = add_dropped("pooled", kPooledItems, kPooledTerms, kPooledMask);
  const std::string last = add_dropped("last", kLastItem, kLastTerms, kLastMask);
  return WithUserLayer(std::move(graph), pooled, last, "item", factors);
}

Groups TowerGroups() { return {{kEmbeddingGroup, "cpu"}, {kDenseGroup, "auto"}}; }

// The values were chosen on a validation split of a shop's reviews.
v1::Optimizer TowerOptimizer() {
  v1::Optimizer optimizer;
  optimizer.mutable_adagrad()->set_epsilon(0.1);
  optimizer.set_learning_rate(0.1);
  return optimizer;
}

}  // namespace factord::engine
