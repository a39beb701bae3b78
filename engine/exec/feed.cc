#include "engine/exec/feed.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kvstore/base/distinct_ids.h"
#include "kvstore/base/parallel.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;

// One input of ids or bags, within a slice.
struct IdColumn {
  std::vector<Id> ids;               // Distinct.
  std::vector<uint32_t> positions;   // For ids: each example's.
  SparseRows selection;              // For bags.
  std::vector<kvstore::Slot> slots;  // Of the ids, in the last table that was read by them.
  std::vector<bool> known;           // For each of the ids.
  std::vector<size_t> reads;         // In Graph::reads, those by these ids.
};

// Copies the entries of `width` that a slice and the shared examples have. A single one goes with
// all.
template <typename List, typename T>
List Gather(std::span<const T> all, size_t width, Slice slice, size_t shared) {
  List gathered((slice.size + shared) * width);
  const size_t stride = all.size() == width ? 0 : width;
  for (size_t row = 0; row < slice.size; ++row)
    std::copy_n(&all[(slice.begin + row) * stride], width, &gathered[row * width]);
  std::ranges::copy(all.last(shared * width), gathered.begin() + slice.size * width);
  return gathered;
}

IdColumn SliceIds(const Inputs& inputs, std::string_view name, Slice slice, size_t shared) {
  const std::span<const Id> ids = inputs.ids(name);
  kvstore::DistinctIds distinct;
  if (ids.size() == slice.size + shared) {
    distinct = inputs.DistinctIds(name);
  } else if (ids.size() == 1) {
    distinct = {{ids[0]}, std::vector<uint32_t>(slice.size, 0)};
  } else {
    distinct = kvstore::Distinct(Gather<std::vector<Id>>(ids, 1, slice, shared));
  }
  return {std::move(distinct.ids), std::move(distinct.positions)};
}

// Builds the column of the slice's bags, and then the shared examples'. An id that a bag repeats
// gets one entry, with the sum of its weights.
IdColumn SliceBags(const Bags& bags, Slice slice, size_t shared) {
  const auto bag_of = [&](size_t example) {
    if (bags.size() == 1) return size_t{0};
    return example < slice.size ? slice.begin + example
                                : bags.size() - shared + example - slice.size;
  };
  const size_t first = bags.offsets[bag_of(0)];
  const size_t end = bags.offsets[bag_of(slice.size + shared - 1) + 1];
  kvstore::DistinctIds distinct =
      kvstore::Distinct(std::span(bags.ids).subspan(first, end - first));
  SparseRows selection{.width = distinct.ids.size()};
  selection.columns.reserve(end - first);
  selection.weights.reserve(end - first);
  std::vector<int64_t> last_entry(distinct.ids.size(), -1);
  for (size_t example = 0; example < slice.size + shared; ++example) {
    const size_t bag = bag_of(example);
    for (size_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
      const uint32_t column = distinct.positions[i - first];
      if (last_entry[column] < selection.offsets.back()) {
        last_entry[column] = std::ssize(selection.columns);
        selection.columns.push_back(column);
        selection.weights.push_back(0);
      }
      selection.weights[last_entry[column]] += bags.weights[i];
    }
    selection.offsets.push_back(static_cast<uint32_t>(selection.columns.size()));
  }
  return {.ids = std::move(distinct.ids), .selection = std::move(selection)};
}

SparseRows Weighted(SparseRows rows, Weighting weighting) {
  if (weighting == Weighting::kSquares) {
    for (float& weight : rows.weights) weight *= weight;
  }
  if (weighting != Weighting::kShares) return rows;
  for (size_t row = 0; row < rows.rows(); ++row) {
    const std::span<float> weights(rows.weights.begin() + rows.offsets[row],
                                   rows.weights.begin() + rows.offsets[row + 1]);
    double total = 0;
    for (const float weight : weights) total += std::abs(weight);
    if (total == 0) continue;
    for (float& weight : weights) weight = static_cast<float>(weight / total);
  }
  return rows;
}

void SliceMatrix(std::span<const float> matrix, size_t width, Slice slice, size_t shared,
                 Feed::NodeData& data) {
  if (matrix.size() == (slice.size + shared) * width) {
    data.value = matrix;
  } else {
    data.value = data.gathered = Gather<kvstore::Floats>(matrix, width, slice, shared);
  }
}

absl::StatusOr<kvstore::RowUpdate> ReadByIds(const Parameter& parameter,
                                             const kvstore::ReadView& view, const Wanted& wanted,
                                             IdColumn& column) {
  ASSIGN_OR_RETURN(kvstore::RowUpdate rows,
                   ReadParameter(parameter, view, wanted, column.ids, std::move(column.slots)));
  column.slots = rows.slots;
  column.known.resize(rows.ids.size());
  for (size_t row = 0; row < rows.ids.size(); ++row) {
    if (rows.slots[row] != kvstore::kNoSlot) column.known[row] = true;
  }
  return rows;
}

// A Fit's contents are its own, so threads can share the inputs out.
absl::Status ReadRows(const Graph& graph, const kvstore::ReadView& view, const Wanted& wanted,
                      std::map<std::string_view, IdColumn>& columns, Feed& feed) {
  constexpr size_t kInputsInBlock = 4;
  feed.reads.resize(graph.reads.size());
  for (size_t read = 0; read < graph.reads.size(); ++read) {
    const Parameter& parameter = graph.reads[read];
    if (parameter.ids.empty()) {
      feed.reads[read] = IdsOfDense(parameter);
    } else {
      columns[parameter.ids].reads.push_back(read);
    }
  }
  std::vector<IdColumn*> inputs;
  inputs.reserve(columns.size());
  for (auto& [name, column] : columns) inputs.push_back(&column);
  const size_t block = wanted.in_place ? kInputsInBlock : inputs.size() + 1;
  return kvstore::TryEach(inputs.size(), block, [&](size_t i) {
    for (const size_t read : inputs[i]->reads) {
      ASSIGN_OR_RETURN(feed.reads[read], ReadByIds(graph.reads[read], view, wanted, *inputs[i]));
    }
    return absl::OkStatus();
  });
}

// Gives `mark` to each example that has an id whose `known` is that.
void MarkExamples(const IdColumn& column, bool mark, std::vector<bool>& examples) {
  if (std::ranges::count(column.known, mark) == 0) return;
  for (size_t example = 0; example < column.positions.size(); ++example) {
    if (column.known[column.positions[example]] == mark) examples[example] = mark;
  }
  const SparseRows& selection = column.selection;
  for (size_t example = 0; example < selection.rows(); ++example) {
    for (uint32_t i = selection.offsets[example]; i < selection.offsets[example + 1]; ++i) {
      if (column.known[selection.columns[i]] == mark) examples[example] = mark;
    }
  }
}

// Finds the columns of a concat that come from a single row. Returns nothing if there are none.
std::vector<ColumnRun> RunsOf(const Graph& graph, const Node& node, const Feed& feed) {
  std::vector<ColumnRun> runs;
  size_t first = 0;
  for (const size_t input : node.inputs) {
    const bool shared = feed.nodes[input].rows == 1;
    if (runs.empty() || runs.back().shared != shared) runs.push_back({first, 0, shared});
    runs.back().count += graph.nodes[input].signature.width;
    first += graph.nodes[input].signature.width;
  }
  return runs.size() > 1 ? runs : std::vector<ColumnRun>();
}

absl::Status AddFallbackRow(const Parameter& parameter, const kvstore::ReadView& view,
                            kvstore::RowUpdate& rows) {
  if (parameter.fallback.empty() || std::ranges::count(rows.slots, kvstore::kNoSlot) == 0)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const kvstore::RowUpdate fallback,
                   view.ReadWithoutState(parameter.table, {Id(parameter.fallback)}));
  if (fallback.slots[0] == kvstore::kNoSlot) return absl::OkStatus();
  const size_t stride = rows.records.size() / rows.ids.size();
  for (size_t row = 0; row < rows.ids.size(); ++row) {
    if (rows.slots[row] != kvstore::kNoSlot) continue;
    for (size_t i = 0; i < parameter.width; ++i)
      rows.records[row * stride + i] += fallback.records[i];
  }
  return absl::OkStatus();
}

}  // namespace

kvstore::RowUpdate IdsOfDense(const Parameter& parameter) {
  kvstore::RowUpdate rows{parameter.table};
  for (size_t row = 0; row < parameter.rows; ++row)
    rows.ids.emplace_back(static_cast<int64_t>(row));
  return rows;
}

absl::StatusOr<kvstore::RowUpdate> ReadParameter(const Parameter& parameter,
                                                 const kvstore::ReadView& view,
                                                 const Wanted& wanted, std::vector<Id> ids,
                                                 std::vector<kvstore::Slot> guesses) {
  const bool learns = wanted.tables.contains(parameter.table);
  ASSIGN_OR_RETURN(
      kvstore::RowUpdate rows,
      learns && wanted.with_state
          ? view.ReadRecords(parameter.table, std::move(ids), std::move(guesses))
          : view.ReadWithoutState(parameter.table, std::move(ids), std::move(guesses)));
  if (parameter.ids.empty() || (learns && wanted.in_place)) return rows;
  for (size_t row = 0; !learns && row < rows.ids.size(); ++row) {
    if (rows.slots[row] == kvstore::kNoSlot)
      std::fill_n(&rows.records[row * parameter.width], parameter.width, 0);
  }
  RETURN_IF_ERROR(AddFallbackRow(parameter, view, rows));
  return rows;
}

absl::StatusOr<Feed> ReadFeed(const Graph& graph, const kvstore::ReadView& view,
                              const Inputs& inputs, Slice slice, const Wanted& wanted) {
  const size_t shared = graph.shared_examples();
  std::map<std::string_view, IdColumn> columns;
  for (const auto& [name, type] : graph.inputs) {
    if (type.form == InputForm::kIds) columns[name] = SliceIds(inputs, name, slice, shared);
    if (type.form == InputForm::kBags) columns[name] = SliceBags(inputs.bags(name), slice, shared);
  }

  Feed feed{view.version(), slice.size + shared};
  RETURN_IF_ERROR(ReadRows(graph, view, wanted, columns, feed));
  feed.nodes.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const Signature& signature = node.signature;
    Feed::NodeData& data = feed.nodes.emplace_back();
    data.rows =
        node.per_id.empty() ? feed.examples - signature.shared : columns[node.per_id].ids.size();
    if (signature.joins) data.runs = RunsOf(graph, node, feed);
    if (signature.fed) SliceMatrix(inputs.values(node.name), signature.width, slice, shared, data);
    for (const Parameter& parameter : signature.parameters) {
      if (!parameter.bags) continue;
      data.selection = Weighted(columns[parameter.ids].selection, signature.weighting);
    }
  }
  const bool one_is_enough =
      std::ranges::any_of(graph.reads, [](const auto& read) { return !read.fallback.empty(); });
  feed.known.resize(feed.examples, !one_is_enough);
  for (auto& [name, column] : columns) {
    MarkExamples(column, one_is_enough, feed.known);
    feed.positions.emplace(name, std::move(column.positions));
  }
  return feed;
}

absl::Status ReadDense(const Graph& graph, const kvstore::ReadView& view, const Wanted& wanted,
                       Feed& feed) {
  const kvstore::Foresight foresight(view, [&] {
    std::vector<kvstore::TableIds> rows;
    for (const Parameter& parameter : graph.reads)
      rows.push_back({parameter.table, IdsOfDense(parameter).ids});
    return rows;
  });
  for (size_t read = 0; read < graph.reads.size(); ++read) {
    if (!graph.reads[read].ids.empty()) continue;
    kvstore::RowUpdate& rows = feed.reads[read];
    ASSIGN_OR_RETURN(rows, ReadParameter(graph.reads[read], view, wanted, std::move(rows.ids)));
  }
  return absl::OkStatus();
}

std::vector<kvstore::TableIds> RowsToScore(const Graph& graph, const Inputs& inputs) {
  std::vector<kvstore::TableIds> rows;
  for (const Parameter& parameter : graph.reads) {
    if (parameter.rows == 1) rows.push_back({parameter.table, {Id(0)}});
    if (parameter.ids.empty()) continue;
    const std::span<const Id> ids =
        parameter.bags ? std::span(inputs.bags(parameter.ids).ids) : inputs.ids(parameter.ids);
    rows.push_back({parameter.table, {ids.begin(), ids.end()}});
    if (!parameter.fallback.empty()) rows.back().ids.emplace_back(parameter.fallback);
  }
  return rows;
}

}  // namespace factord::engine
