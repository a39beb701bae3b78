// The Store interface, through which a model is read and written wherever it lives.

#ifndef FACTORD_KVSTORE_STORE_STORE_H_
#define FACTORD_KVSTORE_STORE_STORE_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kvstore/base/memory.h"
#include "kvstore/base/name.h"
#include "kvstore/base/recent_requests.h"
#include "kvstore/file/draft.h"
#include "kvstore/store/write_queue.h"
#include "kvstore/table/contents.h"
#include "kvstore/table/read_view.h"

namespace factord::kvstore {

// What the stores of a server share.
struct StoreOptions {
  FileSystem& files;
  MemoryBudget& memory;
  Runner run_write;
  Runner run_upkeep;  // Runs work later, on a thread that may wait for the disk or a write turn.

  // Returns the durability that a model's settings ask for, which is never unspecified.
  std::function<v1::Durability(const std::string&)> durability_of;

  // Tells the operator of a problem that cannot be returned to any caller.
  std::function<void(const std::string&)> warn;

  uint64_t checkpoint_after;  // Bytes of log, at least.
  size_t keep_checkpoints;    // Automatic ones; 1 or more.
};

struct DiskUse {
  uint64_t log_bytes = 0;       // What a restart would replay.
  uint64_t appended_bytes = 0;  // To logs, by this process.
  int64_t checkpoint_time = 0;  // In seconds since 1970.
};

struct ReadOptions {
  uint64_t min_version = 0;
  bool may_block = true;  // If not, a read that must wait for the network gives WouldBlock.
};

absl::Status WouldBlock();
bool IsWouldBlock(const absl::Status& status);

// Returns the status with which a Prepare says that there is nothing to write.
inline absl::Status NothingToWrite() { return absl::CancelledError("there is nothing to write"); }

// The last changes to contents that are about to replace a store's. They are made in the turn that
// publishes, so writes can go on until then.
struct Handover {
  using Apply = std::function<absl::Status(const WriteBatch&)>;

  // A callback that reads the new contents and changes them through `apply`. An error ends the
  // replacement.
  using Fill = std::function<absl::Status(const ReadView& view, const Apply& apply)>;

  Fill catch_up;

  // These tables move over from the old contents, after catch_up.
  std::vector<std::string> tables;
};

// A stream that returns each row of some tables once, as it was at one version, at the pace of its
// reader.
class RowStream {
 public:
  virtual ~RowStream() = default;

  // Calls `take` with the next records, or returns false at the end.
  virtual absl::StatusOr<bool> Next(const std::function<void(const RowUpdate&)>& take) = 0;
};

// One model's contents and version, and the only way to change them. Writes
// take turns, and hold up readers only while their rows are copied in.
//
// Thread-safe. Must be owned by a shared_ptr.
class Store {
 public:
  // A callback that computes a change, without applying it, from the contents as they are in the
  // write's turn.
  using Prepare = std::function<absl::StatusOr<WriteBatch>(const ReadView&)>;

  // A callback that gets the version that holds the write, once that is durable, or an error.
  using Done = std::function<void(absl::StatusOr<uint64_t>)>;

  using Reading = absl::FunctionRef<absl::Status(ReadView)>;
  using ChooseTables = std::function<absl::StatusOr<std::vector<std::string>>(const ReadView&)>;

  // The bulk data that an Inspect needs. The rest may be left out, except the tables' sizes.
  struct Needs {
    bool history = false;  // The links, the goals and the pages of events.
    bool details = false;
    ChooseTables tables;
  };

  virtual ~Store() = default;

  // Returns a view for reading settings, statistics and sizes. The error is UNAVAILABLE while the
  // store is loading, DATA_LOSS if it is damaged, FAILED_PRECONDITION if its files could not be
  // read, and NOT_FOUND once it is destroyed.
  virtual absl::StatusOr<ReadView> Read() const = 0;

  // Calls `read` with a view that can also read rows. If `read` fails, it may be called again with
  // a newer view.
  virtual absl::Status ReadRows(const ReadOptions& options, Reading read) = 0;

  // Prepares, checks, logs and installs a change, unless `key` shows that it has been
  // applied already. It never blocks, and `done` may run on any thread.
  virtual void Write(RequestKey key, Prepare prepare, const Done& done) = 0;

  // Returns the version that a recent request with this key wrote, if there was one.
  virtual absl::StatusOr<std::optional<uint64_t>> FindRequest(const RequestKey& key) const = 0;

  // Returns whether another server writes the model, and so runs its expiry and refits.
  virtual bool IsWrittenElsewhere() const { return false; }

  // The methods below wait for the disk and for write turns, so no thread of run_write may call
  // them.

  // Runs `look` between two writes.
  virtual absl::Status Inspect(const Needs& needs,
                               const std::function<absl::Status(const Contents&)>& look) = 0;

  // Begins a stream of the tables that `choose` names, at the version that it sees last.
  virtual absl::StatusOr<std::shared_ptr<RowStream>> Stream(const ChooseTables& choose) = 0;

  // Writes a checkpoint into a draft, while reads and writes go on. Its header records `key` and
  // `names`.
  virtual absl::StatusOr<Draft> Copy(const Path& directory, const RequestKey& key,
                                     const ModelNames& names) = 0;

  // Publishes other contents as the next version, durably in every mode. This also repairs a
  // damaged store. With a catch_up, it returns ABORTED if another server has written since the last
  // Inspect that needed bulk data, because such a write did not run its on_install here.
  virtual absl::StatusOr<uint64_t> Replace(const RequestKey& key, Contents contents,
                                           const Handover& handover) = 0;

  // Works as Replace, but frees the present contents before calling `load`. If anything fails, it
  // restores them.
  virtual absl::StatusOr<uint64_t> ReplaceInPlace(
      const RequestKey& key, const std::function<absl::StatusOr<Contents>()>& load) = 0;

  // Makes every write durable, and refuses more.
  virtual absl::Status Close() = 0;

  // Deletes the model and frees its memory; later calls return NOT_FOUND. The tombstone has the
  // last version, and the store's files if it had any.
  virtual absl::StatusOr<Tombstone> Destroy(const RequestKey& key) = 0;

  // The last five mean something only to a store with files of its own.

  virtual std::optional<DiskUse> disk_use() const { return std::nullopt; }

  // Returns the failure that has made the store read-only, if there is one.
  virtual absl::Status disk_failure() const { return absl::OkStatus(); }

  // Returns the version of the automatic checkpoint that a restart would begin with.
  virtual uint64_t checkpoint_version() const { return 0; }

  // Takes a checkpoint if there are writes that are on no disk. It only warns of a failure.
  virtual void CheckpointUnlogged() {}

  // Queues the background work that is due. One thread calls it, often.
  virtual void Tick(std::chrono::steady_clock::time_point /*now*/) {}

 protected:
  // Fails if the view is older than `min_version`. The view must have all the model's writes.
  static absl::Status CheckMinVersion(const ReadView& view, uint64_t min_version);

  // These return the errors with which any store may refuse a Write.
  static absl::Status OutOfMemory();
  static absl::Status TooManyWrites(const std::string& model);
};

// Visits the rows of some tables, while writes go on.
absl::Status ScanTables(Store& store, const std::vector<std::string>& tables,
                        const std::function<absl::Status(const RowUpdate&)>& visit);

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_STORE_STORE_H_
