#include "cli/parquet/arrow/reader.h"

#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include "cli/parquet/arrow/attempt.h"
#include "cli/parquet/arrow/json_texts.h"
#include "cli/parquet/arrow/text_column.h"

namespace factord::cli {
namespace {

constexpr int64_t kRowsInABatch = 2048;

// pandas stores an index that has no name under such a one.
bool IsUnnamedIndex(const arrow::Field& field) {
  return field.name().starts_with("__index_level_");
}

// Its numbers count days, months or the like, and would pass for seconds.
bool IsPeriod(const arrow::Field& field) {
  return field.HasMetadata() &&
         field.metadata()->Get("ARROW:extension:name").ValueOr("") == "pandas.period";
}

void AddColumns(const arrow::Field& field, std::vector<ParquetColumn>& columns) {
  if (field.type()->id() != arrow::Type::STRUCT)
    return columns.push_back({field.name(), DecodedType(field.type())});
  for (const auto& inner : field.Flatten()) AddColumns(*inner, columns);
}

class ArrowReader final : public ParquetReader {
 public:
  explicit ArrowReader(bool keeps_originals) : keeps_originals_(keeps_originals) {}

  arrow::Status Open(int descriptor) {
    ARROW_ASSIGN_OR_RAISE(const auto input,
                          arrow::io::ReadableFile::Open(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    // By default it would hold whole row groups in memory.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    arrays.set_batch_size(kRowsInABatch);
    arrays.set_arrow_extensions_enabled(true);
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds end in 2262.

    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(input, pages));
    ARROW_ASSIGN_OR_RAISE(file_, builder.properties(arrays)->Build());
    ARROW_ASSIGN_OR_RAISE(batches_, file_->GetRecordBatchReader());
    schema_ = batches_->schema();
    for (const auto& field : schema_->fields()) {
      if (IsPeriod(*field)) {
        return arrow::Status::Invalid("the column ", field->name(),
                                      " has periods of pandas; convert it with dt.to_timestamp()");
      }
      if (!IsUnnamedIndex(*field)) AddColumns(*field, columns_);
    }
    return arrow::Status::OK();
  }

  const std::vector<ParquetColumn>& columns() const override { return columns_; }

  int64_t size() const override { return file_->parquet_reader()->metadata()->num_rows(); }

  std::string MetadataOf(const std::string& key) const override {
    const auto entries = file_->parquet_reader()->metadata()->key_value_metadata();
    return entries == nullptr ? "" : entries->Get(key).ValueOr("");
  }

  absl::StatusOr<bool> Next(Row& row) override {
    while (next_ == batch_size_) {
      if (at_end_) return false;
      if (absl::Status status = Attempt([this] { return ReadBatch(); }); !status.ok())
        return status;
    }
    row.fields.clear();
    row.kinds.clear();
    row.originals.clear();
    for (const auto& [values, text, json] : batch_) {
      const bool is_null = text.texts->IsNull(next_);
      row.fields.push_back(is_null ? "" : text.texts->GetView(next_));
      row.kinds.push_back(is_null ? FieldKind::kAbsent : text.kind);
      if (keeps_originals_)
        row.originals.push_back({values, next_, json == nullptr ? "" : json->GetString(next_)});
    }
    ++next_;
    return true;
  }

 private:
  struct Column {
    ArrowArray values;
    TextColumn text;
    Texts json;  // Only of records, and with the originals.
  };

  arrow::Status AddToBatch(const ArrowArray& values) {
    if (values->type_id() == arrow::Type::STRUCT) {
      ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector fields,
                            static_cast<const arrow::StructArray&>(*values).Flatten());
      for (const ArrowArray& inner : fields) ARROW_RETURN_NOT_OK(AddToBatch(inner));
      return arrow::Status::OK();
    }
    Column& column = batch_.emplace_back();
    ARROW_ASSIGN_OR_RAISE(column.values, Decoded(values));
    ARROW_ASSIGN_OR_RAISE(column.text, TextColumn::Of(column.values));
    if (!keeps_originals_ || column.text.kind != FieldKind::kRecords) return arrow::Status::OK();
    return JsonTexts(column.values).Value(&column.json);
  }

  arrow::Status ReadBatch() {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatch> batch, batches_->Next());
    at_end_ = batch == nullptr;
    if (at_end_) return arrow::Status::OK();
    ARROW_RETURN_NOT_OK(batch->ValidateFull());
    batch_.clear();
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (!IsUnnamedIndex(*schema_->field(i))) ARROW_RETURN_NOT_OK(AddToBatch(batch->column(i)));
    }
    next_ = 0;
    batch_size_ = batch->num_rows();
    return arrow::Status::OK();
  }

  const bool keeps_originals_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<ParquetColumn> columns_;
  std::vector<Column> batch_;
  int64_t next_ = 0;
  int64_t batch_size_ = 0;
  bool at_end_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ParquetReader>> OpenArrowReader(int descriptor,
                                                               bool keeps_originals) {
  auto reader = std::make_unique<ArrowReader>(keeps_originals);
  if (absl::Status status = Attempt([&] { return reader->Open(descriptor); }); !status.ok())
    return status;
  return reader;
}

}  // namespace factord::cli
