#include "kvstore/update/assign.h"

#include <algorithm>

#include "kvstore/optim/optimizer.h"
#include "status/errors.h"

namespace factord::kvstore {

absl::StatusOr<WriteBatch> PrepareAssign(const ReadView& view, std::span<const TableRows> entries) {
  WriteBatch batch;
  for (const TableRows& rows : entries) {
    ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(rows.table));
    const size_t width = table->spec().width();
    RETURN_IF_ERROR(CheckRows(rows, width));

    const size_t record_width = RecordWidth(table->spec());
    Floats records(rows.ids.size() * record_width, 0);
    for (size_t i = 0; i < rows.ids.size(); ++i) {
      std::copy_n(&rows.values[i * width], width, &records[i * record_width]);
    }
    batch.rows.push_back(
        {table->name(), {rows.ids.begin(), rows.ids.end()}, std::move(records), table->steps()});
  }
  return batch;
}

}  // namespace factord::kvstore
