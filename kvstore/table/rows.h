// Rows with their ids, as requests bring them.

#ifndef FACTORD_KVSTORE_TABLE_ROWS_H_
#define FACTORD_KVSTORE_TABLE_ROWS_H_

#include <absl/status/statusor.h>

#include <span>
#include <string_view>
#include <vector>

#include "kvstore/base/floats.h"
#include "kvstore/base/id.h"

namespace factord::kvstore {

// A row-major matrix with an id for each row.
struct Rows {
  std::vector<Id> ids;
  Floats values;
};

// Borrowed rows, on their way into a table.
struct TableRows {
  std::string_view table;
  std::span<const Id> ids;
  std::span<const float> values;
};

// Checks that `rows` holds exactly one finite row of `width` for each id.
absl::Status CheckRows(const TableRows& rows, size_t width);

// An entry of a push, with one row for each distinct id: the sum of its rows, in their order.
// Summing needs no table, so it can be done before the write's turn.
class Entry {
 public:
  // The entry borrows `rows`.
  explicit Entry(const TableRows& rows);

  std::string_view table() const { return given_.table; }

  // Moves the sums out, so call it only once. It fails unless the rows and their sums pass
  // CheckRows.
  absl::StatusOr<Rows> TakeSums(size_t width);

 private:
  TableRows given_;
  Rows sums_;
  size_t first_bad_ = 0;  // Among the sums' values.
};

std::vector<Entry> EntriesOf(std::span<const TableRows> rows);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_ROWS_H_
