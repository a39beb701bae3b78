#include "cli/parquet/arrow/writer.h"

#include <arrow/io/interfaces.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "cli/parquet/arrow/attempt.h"
#include "cli/parquet/arrow/column_builder.h"

namespace factord::cli {
namespace {

constexpr int64_t kRowsToGather = 8192;
constexpr int64_t kRowsInAGroup = 1 << 18;

// Arrow's own stream asks the file for its position, which a pipe does not have.
class CountingStream final : public arrow::io::OutputStream {
 public:
  explicit CountingStream(std::FILE* file) : file_(file) {}

  arrow::Status Write(const void* data, int64_t size) override {
    position_ += size;
    if (file_ == nullptr || size == 0 || std::fwrite(data, size, 1, file_) == 1)
      return arrow::Status::OK();
    return arrow::Status::IOError(std::generic_category().message(errno));
  }

  // Drops all that is written from now on.
  void Abandon() { file_ = nullptr; }

  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::FILE* file_;
  int64_t position_ = 0;
};

ParquetType TypeOf(const ParquetColumn& column) {
  if (column.type != nullptr) return column.type;
  if (column.holds == ParquetColumn::Holds::kInt32) return arrow::int32();
  return column.holds == ParquetColumn::Holds::kFloat32 ? arrow::float32() : arrow::utf8();
}

class ArrowWriter final : public RowWriter {
 public:
  explicit ArrowWriter(const std::vector<ParquetColumn>& columns) : columns_(columns) {
    arrow::FieldVector fields;
    for (const ParquetColumn& column : columns) {
      fields.push_back(arrow::field(column.name, TypeOf(column)));
      builders_.emplace_back(TypeOf(column));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  // Arrow's destructor would write the footer, and make rows that were cut short look whole.
  ~ArrowWriter() override { stream_->Abandon(); }

  arrow::Status Open(std::FILE* file) {
    parquet::WriterProperties::Builder properties;
    properties.compression(parquet::Compression::SNAPPY)->max_row_group_length(kRowsInAGroup);
    parquet::ArrowWriterProperties::Builder arrays;
    arrays.store_schema();  // Parquet's own has no time zones.
    stream_ = std::make_shared<CountingStream>(file);
    return parquet::arrow::FileWriter::Open(*schema_, arrow::default_memory_pool(), stream_,
                                            properties.build(), arrays.build())
        .Value(&file_);
  }

  absl::Status Add(FieldViews fields, std::span<const Original> originals) override {
    return Attempt([&] {
      for (size_t i = 0; i < builders_.size(); ++i) {
        const bool has_value = columns_[i].type && i < originals.size() && originals[i].array;
        ARROW_RETURN_NOT_OK(
            InColumn(i, has_value ? builders_[i].AddValue(originals[i].array, originals[i].index)
                                  : builders_[i].AddText(fields[i])));
      }
      return ++rows_ < kRowsToGather ? arrow::Status::OK() : WriteBatch();
    });
  }

  // No reader can take the rows yet, but this lets go of the arrays that they came in.
  absl::Status Flush() override {
    return Attempt([this] { return WriteBatch(); });
  }

  absl::Status Close() override {
    return Attempt([&] {
      ARROW_RETURN_NOT_OK(WriteBatch());
      return file_->Close();
    });
  }

 private:
  arrow::Status InColumn(size_t column, const arrow::Status& status) const {
    if (status.ok()) return status;
    return status.WithMessage("cannot write the column ", columns_[column].name, ": ",
                              status.message());
  }

  arrow::Status WriteBatch() {
    arrow::ChunkedArrayVector columns(builders_.size());
    for (size_t i = 0; i < builders_.size(); ++i)
      ARROW_RETURN_NOT_OK(InColumn(i, builders_[i].Finish().Value(&columns[i])));
    arrow::TableBatchReader batches(arrow::Table::Make(schema_, columns, std::exchange(rows_, 0)));
    for (const auto& batch : batches) {
      ARROW_RETURN_NOT_OK(batch.status());
      ARROW_RETURN_NOT_OK(file_->WriteRecordBatch(**batch));
    }
    return arrow::Status::OK();
  }

  const std::vector<ParquetColumn> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<CountingStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  std::vector<ColumnBuilder> builders_;
  int64_t rows_ = 0;  // In the builders.
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> OpenArrowWriter(
    std::FILE* file, const std::vector<ParquetColumn>& columns) {
  auto writer = std::make_unique<ArrowWriter>(columns);
  if (absl::Status status = Attempt([&] { return writer->Open(file); }); !status.ok())
    return status;
  return writer;
}

}  // namespace factord::cli
