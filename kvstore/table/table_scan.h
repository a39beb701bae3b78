// A consistent scan of one table while it is written.

#ifndef FACTORD_KVSTORE_TABLE_TABLE_SCAN_H_
#define FACTORD_KVSTORE_TABLE_TABLE_SCAN_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kvstore/table/table.h"

namespace factord::kvstore {

// A scan's batch stays in a core's own cache, and copying it holds up a write only briefly.
inline constexpr size_t kScanFloats = size_t{1} << 16;
inline constexpr size_t kScanIds = 4096;

// A callback that saves the old values which a write hands over to a scan. The batch borrows its
// ids.
using Spool = std::function<void(const WriteBatch&)>;

// How far a scan is, over the slots that there were when it began.
struct ScanProgress {
  // A slot that is free at the start has nothing to preserve.
  explicit ScanProgress(const IdIndex& index) : preserved(index.FreeMask()) {}

  bool done() const { return next == preserved.size(); }
  bool IsAhead(Slot slot) const { return slot >= next && slot < preserved.size(); }

  // Returns true the first time that it is called for a slot that lies ahead.
  bool Claim(Slot slot);

  Slot next = 0;
  std::vector<bool> preserved;
};

// A table as it was at one moment, read in small batches while writes go on. A write first
// hands over the rows that it would change and the scan has yet to reach, each once at most.
//
// No write may be installed during a call, or while the ids of a batch are in use.
class TableScan {
 public:
  enum class Overwritten {
    kSkipped,  // Then each row comes once, from the scan or from the spool.
    kScanned,  // As it is now, for the spool to correct. Loading gives it its slot again.
  };

  TableScan(std::shared_ptr<const Table> table, Overwritten overwritten);

  bool done() const { return progress_.done(); }

  // Returns the next rows, of which there may be none even before the end.
  RowUpdate Next();

  // Spools what `change` would overwrite. Call it for each batch, just before that is installed.
  void Preserve(const WriteBatch& change, const Spool& spool);

 private:
  size_t batch_rows() const;
  RowUpdate Copy(std::span<const Slot> slots) const;

  std::shared_ptr<const Table> table_;
  Overwritten overwritten_;
  uint64_t steps_;
  bool timed_;
  ScanProgress progress_;
  std::vector<bool> skipped_;  // By slot. These are preserved too.
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_TABLE_SCAN_H_
