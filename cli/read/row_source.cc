#include "cli/read/row_source.h"

#include "cli/read/parquet_rows.h"
#include "cli/read/text_rows.h"
#include "status/errors.h"

namespace factord::cli {

absl::Status RowSource::AtRow(const absl::Status& status) const {
  if (status.ok()) return status;
  const std::string position = Position();
  return Within(file_name() + (position.empty() ? "" : ", ") + position, status);
}

absl::StatusOr<std::unique_ptr<RowSource>> OpenFile(const std::string& path,
                                                    const ReadOptions& options,
                                                    const Expected& expected) {
  ASSIGN_OR_RETURN(ByteReader bytes, ByteReader::Open(path));
  std::string head;
  const auto is_undecided = [&] {
    return head.size() < kEncodingMarkBytes || head == kParquetMagic.substr(0, kEncodingMarkBytes);
  };
  for (bool more = true; more && is_undecided();) {
    ASSIGN_OR_RETURN(more, Within(bytes.name(), bytes.Read(head)));
  }
  if (head.starts_with(kParquetMagic))
    return ParquetRows::Open(std::move(bytes), std::move(head), options.keeps_originals);
  return TextRows::Open(std::move(bytes), std::move(head), options, expected);
}

}  // namespace factord::cli
