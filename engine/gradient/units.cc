#include "engine/gradient/units.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace factord::engine {
namespace {

// Says for each node whether scaling tables can multiply its value by a constant.
std::vector<bool> ScalableNodes(const Graph& graph) {
  std::vector<bool> scalable;
  for (const Node& node : graph.nodes) {
    const auto input_is = [&](size_t input) -> bool { return scalable[input]; };
    if (node.signature.fed || node.op_name == "sigmoid" || node.op_name == "tanh") {
      scalable.push_back(false);
    } else if (node.op_name == "dot" || node.op_name == "multiply") {
      scalable.push_back(std::ranges::any_of(node.inputs, input_is));
    } else {
      scalable.push_back(node.op_name == "dense" || std::ranges::all_of(node.inputs, input_is));
    }
  }
  return scalable;
}

// Propagates the output's unit down to the tables. Returns nothing if two uses of a value disagree.
std::optional<std::map<std::string, double>> LabelPowers(const Graph& graph) {
  const std::vector<bool> scalable = ScalableNodes(graph);
  if (!scalable.back()) return std::nullopt;
  std::map<size_t, double> nodes = {{graph.nodes.size() - 1, 1}};
  std::map<std::string, double> tables;
  const auto agrees = [](auto& powers, const auto& key, double power) {
    return powers.try_emplace(key, power).first->second == power;
  };

  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const double power = nodes.at(i);
    const bool squared = node.signature.weighting == Weighting::kSquares;
    for (const Parameter& parameter : node.signature.parameters) {
      if (!agrees(tables, parameter.table, squared ? power / 2 : power)) return std::nullopt;
    }
    const bool product = node.op_name == "dot" || node.op_name == "multiply";
    const bool shared = product && scalable[node.inputs[0]] && scalable[node.inputs[1]];
    for (const size_t input : node.inputs) {
      const double own = node.op_name == "dense" || !scalable[input] ? 0 : power;
      if (!agrees(nodes, input, shared ? own / 2 : own)) return std::nullopt;
    }
  }
  return tables;
}

std::vector<const Node*> ReadersOfTable(const Graph& graph, const std::string& table) {
  std::vector<const Node*> readers;
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.signature.parameters, table, &Parameter::table) > 0)
      readers.push_back(&node);
  }
  return readers;
}

// A row can take up the unit of its id's weight if it is only ever multiplied by that weight.
void AddBags(const Graph& graph, const std::string& input, Dimensions& dimensions) {
  std::vector<std::string> tables;
  for (const Parameter& read : graph.reads) {
    if (read.ids != input) continue;
    for (const Node* node : ReadersOfTable(graph, read.table)) {
      if (node->op_name != "sparse_dot" || node->signature.parameters[0].ids != input) return;
    }
    tables.push_back(read.table);
  }
  for (const std::string& table : tables) dimensions.tables[table].bags = input;
  dimensions.scaled_inputs.insert(input);
}

// Finds the weights that multiply the columns of node `value` from `first` on. Returns false if
// anything reads them except concats and dense layers of their own.
bool FindColumns(const Graph& graph, size_t value, size_t first,
                 std::multimap<std::string, size_t>& found) {
  if (value + 1 == graph.nodes.size()) return false;
  for (size_t i = value + 1; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    size_t offset = first;
    for (const size_t input : node.inputs) {
      if (input == value && node.op_name == "dense") {
        const std::string& weights = node.signature.parameters[0].table;
        if (ReadersOfTable(graph, weights).size() > 1) return false;
        found.emplace(weights, offset);
      } else if (input == value) {
        // One level of concats keeps the search short, whatever the graph.
        const bool joins = node.op_name == "concat" && graph.nodes[value].signature.fed;
        if (!joins || !FindColumns(graph, i, offset, found)) return false;
      }
      offset += graph.nodes[input].signature.width;
    }
  }
  return true;
}

std::string WiderTable(const Graph& graph, const Parameter& own) {
  const Parameter* widest = &own;
  for (const Parameter& read : graph.reads) {
    if (!own.ids.empty() && read.ids == own.ids && read.width > widest->width) widest = &read;
  }
  return widest == &own ? "" : widest->table;
}

void AddMatrix(const Graph& graph, size_t node, Dimensions& dimensions) {
  std::multimap<std::string, size_t> found;
  if (!FindColumns(graph, node, 0, found)) return;
  const std::string& input = graph.nodes[node].name;
  for (const auto& [table, first] : found)
    dimensions.tables[table].columns.push_back({input, first});
  dimensions.scaled_inputs.insert(input);
}

}  // namespace

Dimensions DimensionsOf(const Graph& graph) {
  Dimensions dimensions;
  for (const auto& [name, parameter] : graph.parameters)
    dimensions.tables[name].wider = WiderTable(graph, parameter);
  if (const auto powers = LabelPowers(graph); powers && graph.loss == v1::LOSS_SQUARED) {
    dimensions.scales_labels = true;
    for (const auto& [table, power] : *powers) dimensions.tables[table].label_power = power;
  }
  for (const auto& [name, type] : graph.inputs) {
    if (type.form == InputForm::kBags) AddBags(graph, name, dimensions);
  }
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    if (graph.nodes[node].signature.fed) AddMatrix(graph, node, dimensions);
  }
  return dimensions;
}

float LabelUnit(const v1::ModelSpec& spec, const Statistics& statistics, bool centred) {
  if (spec.task() == v1::TASK_RANK) return 1;
  const v1::LabelSummary& labels = statistics.labels();
  const double mean = std::abs(labels.mean());
  const double spread = centred && labels.deviation() > 0 ? labels.deviation()
                                                          : std::max(labels.deviation(), mean / 4);
  if (spread == 0) return 1;
  // A power of 4, so that the factors of a product get a power of 2 each.
  const double power = std::clamp(std::round(std::log2(spread) / 2), -24.0, 24.0);
  return static_cast<float>(std::pow(4, power));
}

}  // namespace factord::engine
