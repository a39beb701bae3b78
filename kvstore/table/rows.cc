#include "kvstore/table/rows.h"

#include "kvstore/base/distinct_ids.h"
#include "kvstore/optim/kernels.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {

absl::Status CheckRows(const TableRows& rows, size_t width) {
  if (rows.values.size() != rows.ids.size() * width) {
    return InvalidArgument("table {} has width {}, so {} ids need {} values, not {}",
                           Quoted(rows.table), width, rows.ids.size(), rows.ids.size() * width,
                           rows.values.size());
  }
  if (const size_t bad = FindNonFinite(rows.values); bad < rows.values.size()) {
    return InvalidArgument("the row for id {} of table {} holds {}; values must be finite",
                           Quoted(rows.ids[bad / width].ToString()), Quoted(rows.table),
                           rows.values[bad]);
  }
  return absl::OkStatus();
}

Entry::Entry(const TableRows& rows) : given_(rows) {
  if (rows.ids.empty() || rows.values.size() < rows.ids.size()) return;
  const size_t width = rows.values.size() / rows.ids.size();
  DistinctIds distinct = Distinct(rows.ids);
  sums_.values.resize(distinct.ids.size() * width);
  SumRows(width, rows.values.first(rows.ids.size() * width), distinct.positions, sums_.values);
  sums_.ids = std::move(distinct.ids);
  first_bad_ = FindNonFinite(sums_.values);
}

absl::StatusOr<Rows> Entry::TakeSums(size_t width) {
  if (given_.values.size() == given_.ids.size() * width && first_bad_ == sums_.values.size()) {
    return std::move(sums_);
  }
  RETURN_IF_ERROR(CheckRows(given_, width));
  return InvalidArgument("summing its repeats puts {} into row {} of table {}; use smaller values",
                         sums_.values[first_bad_], Quoted(sums_.ids[first_bad_ / width].ToString()),
                         Quoted(given_.table));
}

std::vector<Entry> EntriesOf(std::span<const TableRows> rows) { return {rows.begin(), rows.end()}; }

}  // namespace factord::kvstore
