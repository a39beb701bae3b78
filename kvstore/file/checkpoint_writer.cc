#include "kvstore/file/checkpoint_writer.h"

#include <ctime>

#include "kvstore/file/batch_codec.h"
#include "status/errors.h"

namespace factord::kvstore {
namespace {

// Gigabytes of unsynced pages would stall the logs' syncs behind them.
constexpr uint64_t kBytesBetweenSyncs = 32 << 20;

}  // namespace

CheckpointWriter::CheckpointWriter(Draft draft, Draft spool, const RecordWriter& start,
                                   const Contents& contents)
    : draft_(std::move(draft)),
      spool_(std::move(spool)),
      start_(start),
      writer_(start),
      snapshot_(contents),
      spool_writer_(start.Spool(spool_.file())) {}

absl::StatusOr<std::unique_ptr<CheckpointWriter>> CheckpointWriter::Begin(
    FileSystem& files, const Path& directory, const Contents& contents,
    const storage::v1::Request& request, const ModelNames& names) {
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, directory));
  ASSIGN_OR_RETURN(Draft spool, Draft::Create(files, directory));
  ASSIGN_OR_RETURN(const RecordWriter start, RecordWriter::Begin(draft.file()));
  std::unique_ptr<CheckpointWriter> self(
      new CheckpointWriter(std::move(draft), std::move(spool), start, contents));

  storage::v1::Header& header = *self->header_.message.mutable_header();
  header.set_version(0);
  header.set_create_time(std::time(nullptr));
  header.set_memory_bytes(contents.bytes() - contents.spare_bytes());
  if (request.id() != 0) *header.mutable_request() = request;
  header.set_model(names.model);
  header.mutable_aliases()->Assign(names.aliases.begin(), names.aliases.end());
  RETURN_IF_ERROR(self->writer_.Append(self->header_));
  return self;
}

std::unique_lock<std::mutex> CheckpointWriter::Preserve(const WriteBatch& batch) {
  std::unique_lock lock(mutex_);
  if (!spool_status_.ok()) return lock;
  snapshot_.Preserve(batch, [this](const WriteBatch& old) {
    ++batches_;
    spool_status_.Update(spool_writer_.Append(EncodeBatch(old)));
  });
  return lock;
}

absl::StatusOr<bool> CheckpointWriter::AppendNext() {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(spool_status_);
  const std::optional<WriteBatch> batch = snapshot_.Next();
  if (!batch) return false;
  ++batches_;
  const RecordToWrite record = EncodeBatch(*batch);  // Before a write can delete its ids.
  lock.unlock();
  RETURN_IF_ERROR(writer_.Append(record));
  return true;
}

absl::Status CheckpointWriter::Scan(const std::function<absl::Status()>& check) {
  uint64_t synced = 0;
  while (true) {
    RETURN_IF_ERROR(check());
    ASSIGN_OR_RETURN(const bool appended, AppendNext());
    if (!appended) break;
    if (writer_.size() - synced < kBytesBetweenSyncs) continue;
    RETURN_IF_ERROR(draft_.file().Sync());
    synced = writer_.size();
  }
  // The scan has passed everything, so writes preserve nothing more.
  RETURN_IF_ERROR(writer_.AppendAll(spool_writer_));
  return draft_.file().Sync();
}

absl::Status CheckpointWriter::Append(const WriteBatch& batch) {
  ++batches_;
  return writer_.Append(EncodeBatch(batch));
}

absl::StatusOr<Draft> CheckpointWriter::Finish(uint64_t version) {
  RecordToWrite footer;
  footer.message.mutable_footer()->set_batches(batches_);
  RETURN_IF_ERROR(writer_.Append(footer));
  header_.message.mutable_header()->set_version(version);
  RETURN_IF_ERROR(start_.Append(header_));
  return std::move(draft_);
}

}  // namespace factord::kvstore
