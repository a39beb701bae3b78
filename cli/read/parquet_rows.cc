#include "cli/read/parquet_rows.h"

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

absl::StatusOr<std::unique_ptr<RowSource>> ParquetRows::Open(ByteReader bytes, std::string head) {
  auto rows = std::make_unique<ParquetRows>();
  rows->facts_ = {
      .name = bytes.name(), .format = FileFormat::kParquet, .compression = bytes.compression()};
  ASSIGN_OR_RETURN(const ParquetModule* module, Within(bytes.name(), LoadParquet()));
  // Its index is at its end.
  ASSIGN_OR_RETURN(const File file, Within(bytes.name(), bytes.TakeAsRegularFile(std::move(head))));
  auto reader = module->OpenReader(fileno(file.get()));
  if (!reader.ok()) return rows->Unreadable(reader.status());
  rows->reader_ = *std::move(reader);
  RETURN_IF_ERROR(rows->ReadPreview());
  return rows;
}

absl::Status ParquetRows::ReadPreview() {
  tabular::Preview& preview = facts_.preview;
  for (const auto& [name, type] : reader_->columns()) {
    if (!IsUtf8(name)) return Unreadable(InvalidArgument("a column's name is not UTF-8"));
    preview.header.push_back(name);
    facts_.types.push_back(type);
  }
  preview.width = preview.header.size();
  if (preview.width == 0) return InvalidArgument("{} has no columns", facts_.name);
  for (Row row; preview.rows.size() < kPreviewRows;) {
    const absl::StatusOr<bool> more = reader_->Next(row);
    if (!more.ok()) return Unreadable(more.status());
    if (!*more) break;
    preview.rows.emplace_back(row.fields.begin(), row.fields.end());
    preview_kinds_.push_back(row.kinds);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ParquetRows::Next(bool /*may_pause*/, Row& row) {
  row.fault = absl::OkStatus();
  if (rows_ < preview_kinds_.size()) {
    const Fields& fields = facts_.preview.rows[rows_];
    row.fields.assign(fields.begin(), fields.end());
    row.kinds = preview_kinds_[rows_++];
    return true;
  }
  const absl::StatusOr<bool> more = reader_->Next(row);
  if (!more.ok()) return Unreadable(more.status());
  rows_ += *more ? 1 : 0;
  return *more;
}

std::string ParquetRows::Position() const { return rows_ == 0 ? "" : fmt::format("row {}", rows_); }

absl::Status ParquetRows::Unreadable(const absl::Status& cause) const {
  return InvalidArgument("{} cannot be read as Parquet: {}", facts_.name,
                         Printable(MessageOf(cause)));
}

}  // namespace factord::cli
