#include "engine/learner/learner.h"

#include "engine/caches.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/kinds/spec.h"
#include "kvstore/base/name.h"
#include "kvstore/update/table_spec.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

absl::StatusOr<Graph> CompileBucket(const v1::Graph& source, const Graph& owner) {
  ASSIGN_OR_RETURN(Graph graph, CompileGraph(source, owner.loss));
  for (const auto& [table, parameter] : graph.parameters) {
    const auto owned = owner.parameters.find(table);
    if (owned == owner.parameters.end()) {
      return InvalidArgument("it needs table {}, and the default graph has only {}", Quoted(table),
                             QuotedKeys(owner.parameters));
    }
    RETURN_IF_ERROR(CheckSameShape(parameter, owned->second, "the default graph"));
  }
  return graph;
}

Groups GroupsOf(const v1::ModelSpec& spec, const Buckets::Graphs& graphs) {
  if (!spec.has_graph()) {
    return {{kEmbeddingGroup, "cpu"},
            {kDenseGroup, spec.kind() == v1::KIND_NEURAL_MF ? "auto" : "cpu"}};
  }
  Groups groups;
  for (const auto& [key, graph] : graphs) {
    for (const Node& node : graph.nodes) {
      if (!node.group.empty()) groups.try_emplace(node.group);
    }
  }
  return groups;
}

absl::StatusOr<v1::TableSpec> TableOf(const v1::ModelSpec& model, const Parameter& parameter) {
  v1::TableSpec spec;
  spec.set_width(static_cast<int>(parameter.width));
  *spec.mutable_initializer() = parameter.initializer;
  // Biases would save nothing, and dense layers next to nothing.
  if (parameter.rows == 0 && parameter.width > 1) spec.set_precision(model.precision());
  if (!parameter.decays) spec.set_wd_mult(0);
  // Each step moves a dense layer, and with it every score. Those of a ranking lie close together.
  if (model.kind() == v1::KIND_NEURAL_MF && model.task() == v1::TASK_RANK && parameter.rows > 0)
    spec.set_lr_mult(0.2);
  const bool counted = model.kind() == v1::KIND_MF && parameter.table == kMean;
  if (!counted) *spec.mutable_optimizer() = model.optimizer();
  return kvstore::ResolveTableSpec(std::move(spec), model.seed());
}

}  // namespace

absl::StatusOr<Binding> BindStored(const v1::ModelSpec& resolved) {
  Binding binding{.spec = resolved};
  if (!HasGraph(resolved)) return binding;
  ASSIGN_OR_RETURN(binding.graph,
                   Within("graph", CompileGraph(GraphOf(resolved), resolved.loss())));
  for (const std::string& table : resolved.frozen().tables()) {
    if (binding.graph.parameters.contains(table)) continue;
    return InvalidArgument("frozen names the table {}; the graph has {}", Quoted(table),
                           QuotedKeys(binding.graph.parameters));
  }

  Buckets::Graphs graphs = {{"", binding.graph}};
  for (const auto& [key, source] : resolved.buckets()) {
    RETURN_IF_ERROR(kvstore::CheckName("a bucket's key", key));
    ASSIGN_OR_RETURN(graphs[key],
                     Within("bucket " + Quoted(key), CompileBucket(source, binding.graph)));
  }
  auto placement =
      Within("placement", FindDevices(resolved.placement(), GroupsOf(resolved, graphs)));
  binding.buckets = std::make_shared<Buckets>(std::move(graphs), std::move(placement));
  binding.caches = std::make_shared<Caches>();
  return binding;
}

absl::StatusOr<Binding> Bind(const v1::ModelSpec& resolved) {
  ASSIGN_OR_RETURN(Binding binding, BindStored(resolved));
  if (binding.buckets == nullptr) return binding;
  RETURN_IF_ERROR(binding.buckets->placement().status());
  RETURN_IF_ERROR(FindGraph(binding).status());
  return binding;
}

absl::Status CheckTables(const Binding& binding, const kvstore::ReadView& view) {
  for (const auto& [name, parameter] : binding.graph.parameters) {
    const absl::StatusOr<const v1::Table*> table = view.FindTable(name);
    if (!table.ok() || static_cast<size_t>((*table)->spec().width()) != parameter.width) {
      return DataLoss("there is no table {} of width {}, which the model's graph needs",
                      Quoted(name), parameter.width);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const BoundGraph*> FindGraph(const Binding& binding, const std::string& bucket) {
  if (binding.buckets != nullptr) return binding.buckets->Bind(bucket);
  return FailedPrecondition(
      "the model has only plain tables; use Pull and Push, or create it with a kind or a graph");
}

absl::StatusOr<kvstore::WriteBatch> FirstWrite(const Binding& binding) {
  kvstore::WriteBatch batch{.settings = binding.spec.SerializeAsString()};
  for (const auto& [name, parameter] : binding.graph.parameters) {
    ASSIGN_OR_RETURN(v1::TableSpec spec,
                     Within("table " + Quoted(name), TableOf(binding.spec, parameter)));
    batch.tables.push_back({name, std::move(spec)});
  }
  return batch;
}

}  // namespace factord::engine
