#ifndef FACTORD_CLI_READ_PARQUET_ROWS_H_
#define FACTORD_CLI_READ_PARQUET_ROWS_H_

#include <memory>
#include <optional>
#include <string>

#include "cli/parquet/module.h"
#include "cli/read/byte_reader.h"
#include "cli/read/row_source.h"

namespace factord::cli {

// The magic number, and the first byte of a page's header or of the footer.
inline constexpr std::string_view kParquetMagic = "PAR1\x15";

// The rows of a Parquet file.
class ParquetRows final : public RowSource {
 public:
  // `head` is what has been read of the bytes.
  static absl::StatusOr<std::unique_ptr<RowSource>> Open(ByteReader bytes, std::string head,
                                                         bool keeps_originals);

  absl::StatusOr<bool> Next(bool may_pause, Row& row) override;
  std::string Position() const override;

 private:
  void FindRangeIndex();
  absl::Status ReadPreview();
  absl::StatusOr<bool> ReadRow(Row& row);
  absl::Status Unreadable(const absl::Status& cause) const;

  // pandas stores an index of evenly spaced integers only as metadata. With a name, it is a column.
  struct RangeIndex {
    std::string name;
    int64_t next = 0;
    int64_t step = 1;
    std::string field;
  };

  std::unique_ptr<ParquetReader> reader_;
  std::optional<RangeIndex> index_;
  std::vector<Row> preview_rows_;  // Their fields are in the facts.
  size_t rows_ = 0;                // That Next has given.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_PARQUET_ROWS_H_
