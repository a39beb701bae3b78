#ifndef FACTORD_KVSTORE_FILE_CHECKPOINT_WRITER_H_
#define FACTORD_KVSTORE_FILE_CHECKPOINT_WRITER_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <mutex>

#include "kvstore/base/name.h"
#include "kvstore/file/draft.h"
#include "kvstore/file/record.h"
#include "kvstore/table/snapshot.h"

namespace factord::kvstore {

// A writer that streams contents, as they were at Begin, to a draft file, with no copy in memory.
//
// One thread calls Scan and then Finish. Meanwhile another may write the contents, if it goes
// through Preserve.
class CheckpointWriter {
 public:
  // Starts a checkpoint of `contents`, which the writer borrows. The header records `request`
  // and `names`.
  static absl::StatusOr<std::unique_ptr<CheckpointWriter>> Begin(
      FileSystem& files, const Path& directory, const Contents& contents,
      const storage::v1::Request& request = {}, const ModelNames& names = {});

  // Spools what `batch` is about to overwrite. Install it before releasing the lock.
  // A failure here fails the checkpoint, and not the write.
  [[nodiscard]] std::unique_lock<std::mutex> Preserve(const WriteBatch& batch);

  // Writes all the contents, which takes long. An error from `check`, which is called often, ends
  // it.
  absl::Status Scan(const std::function<absl::Status()>& check = absl::OkStatus);

  // After Scan, adds a change to what the checkpoint holds.
  absl::Status Append(const WriteBatch& batch);

  absl::StatusOr<Draft> Finish(uint64_t version);

 private:
  CheckpointWriter(Draft draft, Draft spool, const RecordWriter& start, const Contents& contents);

  // Writes the snapshot's next batch, or returns false at the end.
  absl::StatusOr<bool> AppendNext();

  Draft draft_;
  Draft spool_;
  RecordWriter start_;  // Where the header goes.
  RecordWriter writer_;
  RecordToWrite header_;

  // Guards the rest and the contents. Readers do not need it, so a scan that has a low
  // priority and loses its core holds up none of them.
  std::mutex mutex_;
  Snapshot snapshot_;
  RecordWriter spool_writer_;
  absl::Status spool_status_;
  uint64_t batches_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_FILE_CHECKPOINT_WRITER_H_
