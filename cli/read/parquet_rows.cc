#include "cli/read/parquet_rows.h"

#include <boost/json/parse.hpp>

#include <cmath>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

absl::StatusOr<std::unique_ptr<RowSource>> ParquetRows::Open(ByteReader bytes, std::string head,
                                                             bool keeps_originals) {
  auto rows = std::make_unique<ParquetRows>();
  rows->facts_ = {
      .name = bytes.name(), .format = FileFormat::kParquet, .compression = bytes.compression()};
  ASSIGN_OR_RETURN(const ParquetModule* module, Within(bytes.name(), LoadParquet()));
  // Its index is at its end.
  ASSIGN_OR_RETURN(const File file, Within(bytes.name(), bytes.TakeAsRegularFile(std::move(head))));
  auto reader = module->OpenReader(fileno(file.get()), keeps_originals);
  if (!reader.ok()) return rows->Unreadable(reader.status());
  rows->reader_ = *std::move(reader);
  rows->FindRangeIndex();
  RETURN_IF_ERROR(rows->ReadPreview());
  return rows;
}

void ParquetRows::FindRangeIndex() {
  boost::system::error_code error;
  const boost::json::value pandas = boost::json::parse(reader_->MetadataOf("pandas"), error);
  const auto member = [&](const std::string& key) {
    const boost::json::value* const found = pandas.find_pointer("/index_columns/0/" + key, error);
    return found == nullptr ? boost::json::value() : *found;
  };
  const auto name = member("name"), start = member("start"), stop = member("stop"),
             step = member("step");
  if (!name.is_string() || !start.is_int64() || !stop.is_int64() || !step.is_int64()) return;
  // A part may carry the metadata of the whole table.
  const double span = stop.to_number<double>() - start.to_number<double>();
  if (std::ceil(span / step.to_number<double>()) != static_cast<double>(reader_->size())) return;
  index_ = {std::string(name.get_string()), start.get_int64(), step.get_int64()};
}

absl::StatusOr<bool> ParquetRows::ReadRow(Row& row) {
  const absl::StatusOr<bool> more = reader_->Next(row);
  if (!more.ok()) return Unreadable(more.status());
  if (*more && index_) {
    row.fields.emplace_back(index_->field = std::to_string(index_->next));
    row.kinds.push_back(FieldKind::kScalar);
    __builtin_add_overflow(index_->next, index_->step, &index_->next);  // Only past the last row.
  }
  return *more;
}

absl::Status ParquetRows::ReadPreview() {
  tabular::Preview& preview = facts_.preview;
  for (const ParquetColumn& column : reader_->columns()) {
    if (!IsUtf8(column.name)) return Unreadable(InvalidArgument("a column's name is not UTF-8"));
    preview.header.push_back(column.name);
    facts_.types.push_back(column.type);
  }
  if (index_) preview.header.push_back(index_->name);
  preview.width = preview.header.size();
  facts_.types.resize(preview.width);
  if (preview.width == 0) return InvalidArgument("{} has no columns", facts_.name);
  for (Row row; preview.rows.size() < kPreviewRows;) {
    ASSIGN_OR_RETURN(const bool more, ReadRow(row));
    if (!more) break;
    preview.rows.emplace_back(row.fields.begin(), row.fields.end());
    preview_rows_.push_back({.kinds = row.kinds, .originals = row.originals});
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ParquetRows::Next(bool /*may_pause*/, Row& row) {
  row.fault = absl::OkStatus();
  if (rows_ < preview_rows_.size()) {
    row = std::move(preview_rows_[rows_]);
    const Fields& fields = facts_.preview.rows[rows_++];
    row.fields.assign(fields.begin(), fields.end());
    return true;
  }
  ASSIGN_OR_RETURN(const bool more, ReadRow(row));
  rows_ += more ? 1 : 0;
  return more;
}

std::string ParquetRows::Position() const { return rows_ == 0 ? "" : fmt::format("row {}", rows_); }

absl::Status ParquetRows::Unreadable(const absl::Status& cause) const {
  return InvalidArgument("{} cannot be read as Parquet: {}", facts_.name,
                         Printable(MessageOf(cause)));
}

}  // namespace factord::cli
