#ifndef FACTORD_CLI_READ_TABLE_READER_H_
#define FACTORD_CLI_READ_TABLE_READER_H_

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/read/record_reader.h"
#include "factord/v1/data.pb.h"
#include "factord/v1/schema.pb.h"
#include "tabular/transforms.h"

namespace factord::cli {

using ColumnInputs = google::protobuf::RepeatedPtrField<v1::Input>;

// So many rows fit one call to the widest model of a table.
inline constexpr size_t kTableRows = 512;

// Streams a table of any columns, as the raw values that a model takes by name. A column with no
// header is named by its position from 1. Errors name the file and the line.
class TableReader {
 public:
  enum class Purpose {
    kFit,    // It gives every column. Only the label and the types of the flags are checked.
    kLearn,  // It gives the model's columns and the label, and checks them all.
    kScore,  // The same without the label.
  };

  // `schema` is the model's, or empty if it has none. An empty file is an error.
  static absl::StatusOr<TableReader> Open(const ReadOptions& options, const v1::Schema& schema,
                                          Purpose purpose);

  const RecordReader& records() const { return records_; }
  const Fields& names() const { return names_; }

  // Returns what the flags ask of a Fit.
  const v1::Schema& asked() const { return asked_; }

  // Replaces `columns` with up to `most` rows, and returns their number, which is 0 only at the
  // end. Reaching the end without any row is an error. `on_row` is called while records() is at
  // each.
  absl::StatusOr<size_t> Next(size_t most, ColumnInputs& columns,
                              const std::function<void()>& on_row = {});

 private:
  struct Sent {
    size_t place;  // In the file.
    v1::Column column;
    bool is_label = false;
    absl::flat_hash_map<std::string, uint32_t> entries;  // Of the present batch.
  };

  explicit TableReader(RecordReader records);

  absl::Status ReadFlags();
  absl::Status ChooseColumns(const v1::Schema& schema, Purpose purpose);
  absl::Status CheckRow(FieldViews fields) const;
  absl::Status AddRow(FieldViews fields, ColumnInputs& columns,
                      const std::function<void()>& on_row);
  absl::Status Fill(size_t most, ColumnInputs& columns, const std::function<void()>& on_row);

  RecordReader records_;
  Fields names_;
  v1::Schema asked_;
  std::vector<Sent> sent_;
  v1::Schema spelling_;           // Of the labels.
  std::optional<Fields> totals_;  // A row that sums the others, unless another follows it.
  size_t batch_rows_ = 0;
  size_t batch_bytes_ = 0;
  absl::Status fault_;  // Reported once the rows before it have been.
  bool takes_every_key_ = false;
  bool any_rows_ = false;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_TABLE_READER_H_
