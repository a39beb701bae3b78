#include "cli/parquet/arrow/column_builder.h"

namespace factord::cli {

arrow::Status ColumnBuilder::AddText(std::string_view text) {
  if (values_ != nullptr) ARROW_RETURN_NOT_OK(EndRun());
  return text.empty() ? texts_.AppendNull() : texts_.Append(text);
}

arrow::Status ColumnBuilder::AddValue(const ArrowArray& values, int64_t index) {
  if (values != values_ || index != end_) {
    ARROW_RETURN_NOT_OK(EndRun());
    values_ = values;
    begin_ = index;
  }
  end_ = index + 1;
  return arrow::Status::OK();
}

arrow::Status ColumnBuilder::EndRun() {
  if (values_ != nullptr) {
    const ArrowArray run = std::exchange(values_, {})->Slice(begin_, end_ - begin_);
    return Converted(run, type_).Value(&runs_.emplace_back());
  }
  if (texts_.length() == 0) return arrow::Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ArrowArray texts, texts_.Finish());
  return Converted(texts, type_).Value(&runs_.emplace_back());
}

arrow::Result<std::shared_ptr<arrow::ChunkedArray>> ColumnBuilder::Finish() {
  ARROW_RETURN_NOT_OK(EndRun());
  return arrow::ChunkedArray::Make(std::exchange(runs_, {}), type_);
}

}  // namespace factord::cli
