#ifndef FACTORD_KVSTORE_EMBEDDED_STORE_H_
#define FACTORD_KVSTORE_EMBEDDED_STORE_H_

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kvstore/base/locks.h"
#include "kvstore/embedded/journal.h"
#include "kvstore/embedded/live_row_stream.h"
#include "kvstore/file/checkpoint_writer.h"
#include "kvstore/store/store.h"

namespace factord::kvstore {

// A store in this process's memory, with a log and checkpoints in a directory of its own.
//
// store.cc has its reads and writes, and store_checkpoints.cc, store_memory.cc, store_replace.cc
// and store_restart.cc the rest.
class EmbeddedStore final : public Store, public std::enable_shared_from_this<EmbeddedStore> {
 public:
  // Creates a store and its directory, which appears whole or not at all.
  static absl::StatusOr<std::shared_ptr<EmbeddedStore>> Create(const StoreOptions& options,
                                                               const Path& directory,
                                                               Contents contents, uint64_t version,
                                                               const RequestKey& key);

  // Recovers a store from its directory. If that fails, the store is returned as damaged.
  static std::shared_ptr<EmbeddedStore> Open(const StoreOptions& options, const Path& directory);

  absl::StatusOr<ReadView> Read() const override;
  absl::Status ReadRows(const ReadOptions& options, Reading read) override;
  void Write(RequestKey key, Prepare prepare, const Done& done) override;
  absl::StatusOr<std::optional<uint64_t>> FindRequest(const RequestKey& key) const override;
  absl::Status Inspect(const Needs& needs,
                       const std::function<absl::Status(const Contents&)>& look) override;
  absl::StatusOr<std::shared_ptr<RowStream>> Stream(const ChooseTables& choose) override;
  absl::StatusOr<Draft> Copy(const Path& directory, const RequestKey& key,
                             const ModelNames& names) override;
  absl::StatusOr<uint64_t> Replace(const RequestKey& key, Contents contents,
                                   const Handover& handover) override;
  absl::StatusOr<uint64_t> ReplaceInPlace(
      const RequestKey& key, const std::function<absl::StatusOr<Contents>()>& load) override;
  absl::Status Close() override;
  absl::StatusOr<Tombstone> Destroy(const RequestKey& key) override;

  std::optional<DiskUse> disk_use() const override { return journal_.disk_use(); }
  absl::Status disk_failure() const override { return journal_.failure(); }
  uint64_t checkpoint_version() const override { return journal_.checkpoint_version(); }
  void CheckpointUnlogged() override;

  // If a write has erased something that is still in the files, queues a checkpoint that clears it
  // from them, though no sooner than kScrubInterval after the last such one. Also queues any
  // compaction that the writes have left undone.
  void Tick(std::chrono::steady_clock::time_point now) override;

  // Takes an automatic checkpoint and trims the log, while reads and writes go on.
  absl::Status Checkpoint();

 private:
  static constexpr std::chrono::seconds kScrubInterval{10};

  EmbeddedStore(const StoreOptions& options, const Path& directory);

  // The caller of these must hold the turn.
  absl::Status CheckWritable() const;
  absl::Status CheckReplaceable() const;
  absl::StatusOr<MemoryCharge> MakeRoom(const WriteBatch& batch);
  void CountMemory();
  void FreeMemory();
  absl::StatusOr<uint64_t> Commit(const RequestKey& key, const Prepare& prepare,
                                  v1::Durability& durability);
  void Install(const WriteBatch& batch, Contents::Tables copies,
               const storage::v1::Request& request) noexcept;
  std::vector<std::shared_ptr<LiveRowStream>> OpenStreams();
  void Acknowledge(const absl::StatusOr<uint64_t>& version, v1::Durability durability, Done done);
  void ConsiderCheckpoint();
  void Remember(const storage::v1::Request& request);
  Contents Swap(Contents contents, uint64_t version, absl::Status unreadable = {});
  absl::StatusOr<bool> HandOver(const Handover& handover, Contents& contents,
                                CheckpointWriter& writer);

  // The caller of these must hold upkeep_mutex_ too. With `live`, they release the turn while they
  // scan.
  absl::StatusOr<Draft> Scan(WriteTurn& turn, bool live, const Path& directory,
                             const RequestKey& key, const ModelNames& names);
  absl::Status TakeCheckpoint(WriteTurn& turn, bool live);
  absl::Status Scrub(WriteTurn& turn, bool live);
  absl::Status Flush(WriteTurn& turn);

  // The caller of these must hold upkeep_mutex_, once the store is shared. The first two take the
  // turn.
  absl::StatusOr<uint64_t> Publish(const RequestKey& key, Contents contents,
                                   const Handover& handover = {});
  void Load();
  void RemoveOldFiles();

  void ConsiderScrub(std::chrono::steady_clock::time_point now);
  void ConsiderFreeingMemory(std::chrono::steady_clock::time_point now);
  void QueueFreeMemory();
  void WriteAfterCheckpoint(const RequestKey& key, const Prepare& prepare, Done done);
  void Warn(std::string_view text) const;

  const StoreOptions options_;
  const std::string name_;
  const std::shared_ptr<WriteQueue> queue_;

  std::mutex upkeep_mutex_;  // One long operation at a time. Taken before the turn.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> checkpoint_queued_ = false;
  std::atomic<bool> scrub_queued_ = false;
  std::atomic<bool> has_memory_to_free_ = false;
  std::atomic<bool> freeing_queued_ = false;

  // Only the caller of Tick uses these.
  std::chrono::steady_clock::time_point next_scrub_;
  std::chrono::steady_clock::time_point last_freeing_ = std::chrono::steady_clock::now();

  // The turn guards these.
  Journal journal_;
  MemoryCharge charge_;
  size_t peak_bytes_ = 0;  // Of the charge, since the heap was last trimmed.
  std::vector<std::weak_ptr<const Table>> retired_;  // Replaced by copies, but still being scanned.
  v1::Durability durability_ = v1::DURABILITY_SYNC;
  CheckpointWriter* scan_ = nullptr;
  std::vector<std::weak_ptr<LiveRowStream>> streams_;
  bool closed_ = false;

  // To read these, hold their mutex or the turn. To change them, hold both.
  mutable std::mutex requests_mutex_;
  RecentRequests requests_;

  ReadWriteLock lock_;
  Contents contents_;
  uint64_t version_ = 0;
  uint64_t first_version_ = 0;
  absl::Status unreadable_;  // Why there are no contents: loading, damaged or deleted.
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_EMBEDDED_STORE_H_
