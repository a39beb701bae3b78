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

// Stands between one Fit and the writes to its model. It keeps those that the Fit can repeat on the
// model that it builds: events that this takes, deleted rows, items' details and erasures. Any
// other write is refused or, if the Fit is automatic, ends it. Until the Fit begins, it keeps
// events and erasures, and refuses nothing else.
//
// Thread-safe. Must be owned by a shared_ptr.
class Backlog final : public WriteWatcher, public std::enable_shared_from_this<Backlog> {
 public:
  Backlog(kvstore::MemoryBudget& memory, bool automatic) : memory_(memory), automatic_(automatic) {}

  // Between two writes: the Fit has read the model, and will build one with this learner. With
  // `in_history`, the history that it learns from has the writes so far.
  absl::Status Begin(std::shared_ptr<const Learner> next, bool in_history, std::stop_token stop);

  // In a write's turn. The batch is kept if and when it is installed.
  absl::Status Admit(const Learner& learner, const Intent& intent,
                     kvstore::WriteBatch& batch) override;

  // ABORTED while a Fit that was asked for is running.
  absl::Status CheckMayGather() const override;

  // An error once the Fit is not to be published.
  absl::Status CheckWanted() const;

  // Before Begin, for the pairs that the Fit was sent.
  void EraseFrom(kvstore::PairTable& rows) const;

  // Repeats what it has kept, and forgets that. Returns the number of writes.
  absl::StatusOr<size_t> Replay(const Learner& learner, const kvstore::ReadView& view,
                                const kvstore::Handover::Apply& apply);

 private:
  class Entry;
  using Entries = std::deque<std::shared_ptr<const Entry>>;

  // Null if the write needs no repeating. ABORTED if it cannot be repeated.
  absl::StatusOr<std::shared_ptr<const Entry>> EntryOf(const Learner& learner, const Intent& intent,
                                                       const kvstore::WriteBatch& batch) const;

  kvstore::MemoryBudget& memory_;
  const bool automatic_;

  mutable std::mutex mutex_;             // Guards the rest.
  std::shared_ptr<const Learner> next_;  // Null until the Fit begins.
  std::stop_token stop_;
  absl::Status overtaken_;  // Why an automatic Fit has had to give way.
  Entries entries_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_FIT_BACKLOG_H_
