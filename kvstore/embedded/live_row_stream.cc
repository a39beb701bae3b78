#include "kvstore/embedded/live_row_stream.h"

#include "kvstore/file/batch_codec.h"
#include "kvstore/file/draft.h"
#include "status/errors.h"

namespace factord::kvstore {

absl::StatusOr<bool> LiveRowStream::Next(const std::function<void(const RowUpdate&)>& take) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(failure_);
  while (!tables_.empty()) {
    if (const RowUpdate rows = tables_.front().Next(); !rows.ids.empty()) {
      take(rows);
      return true;
    }
    tables_.pop_front();
  }
  if (spool_ == nullptr) return false;
  if (!reader_) {
    ASSIGN_OR_RETURN(reader_, RecordReader::Open(*spool_));
  }
  if (reader_->offset() == reader_->size()) return false;
  ASSIGN_OR_RETURN(Record record, reader_->Next());
  ASSIGN_OR_RETURN(const WriteBatch old, DecodeBatch(record));
  for (const RowUpdate& rows : old.rows) take(rows);
  return true;
}

absl::Status LiveRowStream::Append(const WriteBatch& old) {
  if (spool_ == nullptr) {
    ASSIGN_OR_RETURN(Draft draft, Draft::Create(files_, directory_));
    spool_ = std::move(draft).Unlink();
    ASSIGN_OR_RETURN(writer_, RecordWriter::Begin(*spool_));
  }
  return writer_->Append(EncodeBatch(old));
}

std::unique_lock<std::mutex> LiveRowStream::Preserve(const WriteBatch& batch) {
  std::unique_lock lock(mutex_);
  const Spool spool = [this](const WriteBatch& old) {
    if (failure_.ok()) failure_ = Within("rows changed, and could not be set aside", Append(old));
  };
  for (TableScan& table : tables_) table.Preserve(batch, spool);
  if (!failure_.ok()) {
    tables_.clear();
    spool_.reset();
  }
  return lock;
}

void LiveRowStream::Abort(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  failure_.Update(reason);
  tables_.clear();
  spool_.reset();
}

}  // namespace factord::kvstore
