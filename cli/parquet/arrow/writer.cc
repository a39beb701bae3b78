#include "cli/parquet/arrow/writer.h"

#include <arrow/array/builder_binary.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "cli/parquet/arrow/attempt.h"
#include "cli/parquet/arrow/text_column.h"

namespace factord::cli {
namespace {

constexpr int64_t kRowsToParse = 8192;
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

class ArrowWriter final : public RowWriter {
 public:
  explicit ArrowWriter(const std::vector<ParquetColumn>& columns) : texts_(columns.size()) {
    arrow::FieldVector fields;
    for (const auto& [name, type] : columns)
      fields.push_back(arrow::field(name, type == nullptr ? arrow::utf8() : type));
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

  absl::Status Add(FieldViews fields) override {
    return Attempt([&] {
      for (size_t i = 0; i < texts_.size(); ++i)
        ARROW_RETURN_NOT_OK(fields[i].empty() ? texts_[i].AppendNull()
                                              : texts_[i].Append(fields[i]));
      return ++rows_ < kRowsToParse ? arrow::Status::OK() : WriteBatch();
    });
  }

  absl::Status Flush() override { return absl::OkStatus(); }

  absl::Status Close() override {
    return Attempt([&] {
      ARROW_RETURN_NOT_OK(WriteBatch());
      return file_->Close();
    });
  }

 private:
  arrow::Status WriteBatch() {
    arrow::ArrayVector columns;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto texts, texts_[i].Finish());
      const arrow::Field& field = *schema_->field(i);
      const arrow::Status parsed = ParseTexts(texts, field.type()).Value(&columns.emplace_back());
      if (!parsed.ok())
        return parsed.WithMessage("cannot write the column ", field.name(), ": ", parsed.message());
    }
    return file_->WriteRecordBatch(
        *arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0), std::move(columns)));
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<CountingStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  std::vector<arrow::StringBuilder> texts_;
  int64_t rows_ = 0;  // In texts_.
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
