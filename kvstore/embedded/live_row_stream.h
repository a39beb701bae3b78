#ifndef FACTORD_KVSTORE_EMBEDDED_LIVE_ROW_STREAM_H_
#define FACTORD_KVSTORE_EMBEDDED_LIVE_ROW_STREAM_H_

#include <absl/status/statusor.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "kvstore/file/record.h"
#include "kvstore/store/store.h"
#include "kvstore/table/table_scan.h"

namespace factord::kvstore {

// A stream of in-memory tables as they were when it began, while writes go on. It does not copy the
// tables: the old rows that writes overwrite wait in an unlinked file.
//
// Thread-safe.
class LiveRowStream final : public RowStream {
 public:
  // The spool goes into `directory`, if one is needed.
  LiveRowStream(FileSystem& files, Path directory, std::deque<TableScan> tables)
      : files_(files), directory_(std::move(directory)), tables_(std::move(tables)) {}

  // Writes wait while this runs.
  absl::StatusOr<bool> Next(const std::function<void(const RowUpdate&)>& take) override;

  // Spools what `batch` is about to change. Install it before releasing the lock.
  // A failure here fails the stream, and not the write.
  [[nodiscard]] std::unique_lock<std::mutex> Preserve(const WriteBatch& batch);

  // Releases the tables. Next returns `reason` from now on.
  void Abort(const absl::Status& reason);

 private:
  absl::Status Append(const WriteBatch& old);

  FileSystem& files_;
  const Path directory_;

  std::mutex mutex_;  // Guards the rest, and the tables.
  absl::Status failure_;
  std::deque<TableScan> tables_;  // Those still to scan.
  std::unique_ptr<File> spool_;
  std::optional<RecordWriter> writer_;
  std::optional<RecordReader> reader_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_EMBEDDED_LIVE_ROW_STREAM_H_
