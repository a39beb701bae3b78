#include "engine/exec/feed.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kvstore/base/distinct_ids.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Id;

// One input of ids or bags, within a slice.
struct IdColumn {
  std::vector<Id> ids;  // Distinct.
  SparseRows selection;
  std::vector<bool> known;  // For each of the ids.
};

IdColumn SliceIds(const Inputs& inputs, std::string_view name, Slice slice) {
  const std::span<const Id> ids = inputs.ids(name);
  kvstore::DistinctIds distinct;
  if (ids.size() == slice.size) {
    distinct = inputs.DistinctIds(name);
  } else if (ids.size() == 1) {
    distinct = {{ids[0]}, std::vector<uint32_t>(slice.size, 0)};
  } else {
    distinct = kvstore::Distinct(ids.subspan(slice.begin, slice.size));
  }
  SparseRows selection{distinct.ids.size(),
                       std::vector<int32_t>(slice.size + 1),
                       {distinct.positions.begin(), distinct.positions.end()},
                       std::vector<float>(slice.size, 1)};
  std::iota(selection.offsets.begin(), selection.offsets.end(), 0);
  return {std::move(distinct.ids), std::move(selection)};
}

// Builds the column of the slice's bags. An id that a bag repeats gets one entry, with the sum of
// its weights.
IdColumn SliceBags(const Bags& bags, Slice slice) {
  const bool shared = bags.size() == 1;
  const size_t first = shared ? 0 : bags.offsets[slice.begin];
  const size_t end = bags.offsets[shared ? 1 : slice.begin + slice.size];
  kvstore::DistinctIds distinct =
      kvstore::Distinct(std::span(bags.ids).subspan(first, end - first));

  SparseRows selection{.width = distinct.ids.size()};
  std::vector<int32_t> last_entry(distinct.ids.size(), -1);
  for (size_t example = 0; example < slice.size; ++example) {
    const size_t bag = shared ? 0 : slice.begin + example;
    for (size_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
      const uint32_t column = distinct.positions[i - first];
      if (last_entry[column] < selection.offsets.back()) {
        last_entry[column] = static_cast<int32_t>(selection.columns.size());
        selection.columns.push_back(static_cast<int32_t>(column));
        selection.weights.push_back(0);
      }
      selection.weights[last_entry[column]] += bags.weights[i];
    }
    selection.offsets.push_back(static_cast<int32_t>(selection.columns.size()));
  }
  return {std::move(distinct.ids), std::move(selection)};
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

kvstore::Floats SliceMatrix(std::span<const float> matrix, size_t width, Slice slice) {
  kvstore::Floats rows(slice.size * width);
  const size_t stride = matrix.size() == width ? 0 : width;
  for (size_t row = 0; row < slice.size; ++row) {
    std::copy_n(&matrix[(slice.begin + row) * stride], width, &rows[row * width]);
  }
  return rows;
}

absl::StatusOr<kvstore::Rows> ReadDense(const kvstore::ReadView& view, const Parameter& parameter,
                                        bool with_values) {
  kvstore::Rows rows;
  for (size_t row = 0; row < parameter.rows; ++row) {
    rows.ids.emplace_back(static_cast<int64_t>(row));
  }
  if (!with_values) return rows;
  rows.values.resize(parameter.rows * parameter.width);
  RETURN_IF_ERROR(view.ReadWeights(parameter.table, rows.ids, rows.values).status());
  return rows;
}

absl::StatusOr<kvstore::Rows> ReadByIds(const kvstore::ReadView& view, const Parameter& parameter,
                                        IdColumn& column, bool learns) {
  kvstore::Rows rows{column.ids, kvstore::Floats(column.ids.size() * parameter.width)};
  ASSIGN_OR_RETURN(const std::vector<uint32_t> missing,
                   view.ReadWeights(parameter.table, rows.ids, rows.values));
  column.known.resize(rows.ids.size());
  auto next_missing = missing.begin();
  for (size_t row = 0; row < rows.ids.size(); ++row) {
    if (next_missing == missing.end() || *next_missing != row) {
      column.known[row] = true;
      continue;
    }
    ++next_missing;
    if (!learns) std::fill_n(&rows.values[row * parameter.width], parameter.width, 0);
  }
  return rows;
}

void MarkUnknown(const IdColumn& column, std::vector<bool>& known) {
  const SparseRows& selection = column.selection;
  for (size_t example = 0; example < known.size(); ++example) {
    for (int32_t i = selection.offsets[example]; i < selection.offsets[example + 1]; ++i) {
      if (!column.known[selection.columns[i]]) known[example] = false;
    }
  }
}

}  // namespace

absl::StatusOr<Feed> ReadFeed(const Graph& graph, const kvstore::ReadView& view,
                              const Inputs& inputs, Slice slice, const Wanted& wanted,
                              bool with_dense) {
  std::map<std::string_view, IdColumn> columns;
  for (const auto& [name, type] : graph.inputs) {
    if (type.form == InputForm::kIds) columns[name] = SliceIds(inputs, name, slice);
    if (type.form == InputForm::kBags) columns[name] = SliceBags(inputs.bags(name), slice);
  }

  Feed feed{view.version(), slice.size};
  for (const Parameter& read : graph.reads) {
    ASSIGN_OR_RETURN(feed.reads.emplace_back(),
                     read.ids.empty() ? ReadDense(view, read, with_dense)
                                      : ReadByIds(view, read, columns[read.ids],
                                                  wanted.tables.contains(read.table)));
  }
  for (const Node& node : graph.nodes) {
    const Signature& signature = node.signature;
    Feed::NodeData& data = feed.nodes.emplace_back();
    data.rows = node.per_id.empty() ? slice.size : columns[node.per_id].ids.size();
    if (signature.fed) data.value = SliceMatrix(inputs.values(node.name), signature.width, slice);
    for (const Parameter& parameter : signature.parameters) {
      if (!parameter.bags) continue;
      data.selection = Weighted(columns[parameter.ids].selection, signature.weighting);
    }
  }
  feed.known.resize(slice.size, true);
  for (const auto& [name, column] : columns) MarkUnknown(column, feed.known);
  for (const auto& [name, type] : graph.inputs) {
    if (type.form == InputForm::kIds) feed.spreads[name] = std::move(columns[name].selection);
  }
  return feed;
}

}  // namespace factord::engine
