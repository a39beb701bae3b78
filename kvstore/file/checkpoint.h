// The reader of checkpoints. A checkpoint is a file of records: a header, the batches that rebuild
// a model's contents from nothing, and a footer.

#ifndef FACTORD_KVSTORE_FILE_CHECKPOINT_H_
#define FACTORD_KVSTORE_FILE_CHECKPOINT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <string>

#include "kvstore/base/memory.h"
#include "kvstore/file/record.h"
#include "kvstore/table/contents.h"

namespace factord::kvstore {

// It borrows its file. Each method returns DATA_LOSS if a byte that it reads is wrong or missing.
class CheckpointReader {
 public:
  // Reads only the header. `name` is as for RecordReader.
  static absl::StatusOr<CheckpointReader> Open(const File& file, const std::string& name = {});

  const storage::v1::Header& header() const { return header_; }
  uint64_t size() const { return start_.size(); }

  // Checks every byte, keeps none, and returns the model's settings.
  absl::StatusOr<std::string> Verify() const;

  // Visits the batches in order. A batch that `visit` refuses counts as damage.
  absl::Status ForEach(const std::function<absl::Status(const WriteBatch&)>& visit) const;

  // Visits the batches in order, until `visit` says true. Returns whether it did.
  absl::StatusOr<bool> AnyBatch(const std::function<bool(const WriteBatch&)>& visit) const;

  // Builds the contents. With a `charge`, it stops as soon as it is clear that the contents will
  // not fit.
  absl::StatusOr<Contents> Load(MemoryCharge* charge = nullptr) const;

 private:
  CheckpointReader(RecordReader start, storage::v1::Header header)
      : start_(std::move(start)), header_(std::move(header)) {}

  RecordReader start_;  // At the first batch.
  storage::v1::Header header_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_FILE_CHECKPOINT_H_
