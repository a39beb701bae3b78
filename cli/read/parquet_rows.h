#ifndef FACTORD_CLI_READ_PARQUET_ROWS_H_
#define FACTORD_CLI_READ_PARQUET_ROWS_H_

#include <memory>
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
  static absl::StatusOr<std::unique_ptr<RowSource>> Open(ByteReader bytes, std::string head);

  absl::StatusOr<bool> Next(bool may_pause, Row& row) override;
  std::string Position() const override;

 private:
  absl::Status ReadPreview();
  absl::Status Unreadable(const absl::Status& cause) const;

  std::unique_ptr<ParquetReader> reader_;
  std::vector<std::vector<FieldKind>> preview_kinds_;
  size_t rows_ = 0;  // That Next has given.
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_PARQUET_ROWS_H_
