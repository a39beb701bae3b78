#ifndef FACTORD_ENGINE_FIT_BACKLOG_H_
#define FACTORD_ENGINE_FIT_BACKLOG_H_

#include <absl/status/statusor.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "engine/graph/inputs.h"
#include "engine/learner/learner.h"
#include "engine/model/erasure.h"
#include "engine/model/model.h"
#include "kvstore/store/store.h"

namespace factord::engine {

// The log of the writes that a model takes during a Fit. It keeps those that the Fit can replay on
// the new model: events that the new model accepts, deleted rows, items' details and erasures. Any
// other write is refused or, if the Fit is automatic, ends the Fit. Until the Fit begins, it keeps
// events and erasures, and refuses nothing else.
//
// Thread-safe. Must be owned by a shared_ptr.
class Backlog final : public WriteWatcher, public std::enable_shared_from_this<Backlog> {
 public:
  Backlog(kvstore::MemoryBudget& memory, bool automatic) : memory_(memory), automatic_(automatic) {}

  // Notes that the Fit has read the model and will build one with the learner `next`. Call it
  // between two writes. `in_history` says that the Fit's history already includes the writes so
  // far.
  absl::Status Begin(std::shared_ptr<const Learner> next, bool in_history, std::stop_token stop);

  // Runs in a write's turn. The batch is kept if and when it is installed.
  absl::Status Admit(const Learner& learner, const Intent& intent,
                     kvstore::WriteBatch& batch) override;

  // Returns ABORTED while a requested Fit is running.
  absl::Status CheckMayGather() const override;

  // Returns an error once the Fit must not be published.
  absl::Status CheckWanted() const;

  // Applies the kept erasures to what the Fit was sent. Call these before Begin.
  void EraseFrom(kvstore::PairTable& rows) const;
  void EraseFrom(kvstore::BlobTable& details) const;

  // Replays the kept writes and drops them. Returns the number of writes.
  absl::StatusOr<size_t> Replay(const Learner& learner, const kvstore::ReadView& view,
                                const kvstore::Handover::Apply& apply);

 private:
  class Entry;
  using Entries = std::deque<std::shared_ptr<const Entry>>;

  // Returns null if the write needs no replay, and ABORTED if it cannot be replayed.
  absl::StatusOr<std::shared_ptr<const Entry>> EntryOf(const Learner& learner, const Intent& intent,
                                                       const kvstore::WriteBatch& batch) const;

  kvstore::MemoryBudget& memory_;
  const bool automatic_;

  mutable std::mutex mutex_;             // Guards the rest.
  std::shared_ptr<const Learner> next_;  // Null until the Fit begins.
  std::stop_token stop_;
  absl::Status abort_reason_;  // Why an automatic Fit had to give way.
  Entries entries_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_BACKLOG_H_
