// An embedded store's checkpoints: when they are taken, and how.

#include <absl/cleanup/cleanup.h>

#include <chrono>
#include <utility>

#include "kvstore/embedded/store.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {

absl::StatusOr<Draft> EmbeddedStore::Scan(WriteTurn& turn, bool live, const Path& directory,
                                          const RequestKey& key, const ModelNames& names) {
  const uint64_t version = version_;
  ASSIGN_OR_RETURN(const auto writer, CheckpointWriter::Begin(options_.files, directory, contents_,
                                                              Applied(key, version), names));
  scan_ = writer.get();
  const absl::Cleanup stop_preserving = [this] { scan_ = nullptr; };
  const auto check = [&] {
    return live && stopping_ ? Aborted("model {} is going away", Quoted(name_)) : absl::OkStatus();
  };
  RETURN_IF_ERROR(turn.Yield(live, [&] { return writer->Scan(check); }));
  return writer->Finish(version);
}

absl::Status EmbeddedStore::TakeCheckpoint(WriteTurn& turn, bool live) {
  const uint64_t version = version_;
  if (version == journal_.checkpoint_version()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const uint64_t log, journal_.BeginCheckpoint(requests_));
  absl::StatusOr<Draft> draft = Scan(turn, live, journal_.directory().path, {}, {});
  if (absl::IsAborted(draft.status())) return draft.status();
  RETURN_IF_ERROR(journal_.Guard(draft.status()));
  RETURN_IF_ERROR(
      turn.Yield(live, [&] { return journal_.PublishCheckpoint(*std::move(draft), version); }));
  RETURN_IF_ERROR(journal_.EndCheckpoint(version, log));
  return turn.Yield(live, [this] {
    RemoveOldFiles();
    return absl::OkStatus();
  });
}

void EmbeddedStore::RemoveOldFiles() {
  const absl::Status status = journal_.RemoveOldFiles(options_.keep_checkpoints);
  if (!status.ok()) Warn("old files are left: " + MessageOf(status));
}

absl::Status EmbeddedStore::Checkpoint() {
  const std::lock_guard upkeep(upkeep_mutex_);
  WriteTurn turn(*queue_);
  RETURN_IF_ERROR(CheckWritable());
  return TakeCheckpoint(turn, /*live=*/true);
}

void EmbeddedStore::ConsiderCheckpoint() {
  if (!journal_.WantsCheckpoint(options_.checkpoint_after)) return;
  if (checkpoint_queued_.exchange(true)) return;
  options_.run_upkeep([self = shared_from_this()] {
    const absl::Status status = self->Checkpoint();
    if (!status.ok() && !self->stopping_) self->Warn("no checkpoint taken: " + MessageOf(status));
    self->checkpoint_queued_ = false;
  });
}

void EmbeddedStore::CheckpointUnlogged() {
  const std::lock_guard upkeep(upkeep_mutex_);
  WriteTurn turn(*queue_);
  if (!journal_.has_gap()) return;
  const absl::Status status = TakeCheckpoint(turn, /*live=*/true);
  if (!status.ok() && !stopping_) Warn("no checkpoint taken: " + MessageOf(status));
}

// Takes a checkpoint and then commits a write that turns the log on. No other write may come
// between the two.
void EmbeddedStore::WriteAfterCheckpoint(const RequestKey& key, const Prepare& prepare, Done done) {
  const std::lock_guard upkeep(upkeep_mutex_);
  WriteTurn turn(*queue_);
  absl::Status status = CheckWritable();
  if (status.ok() && journal_.has_gap()) status = TakeCheckpoint(turn, /*live=*/false);
  if (!status.ok()) return done(status);
  v1::Durability durability = durability_;
  const absl::StatusOr<uint64_t> version = Commit(key, prepare, durability);
  Acknowledge(version, durability, std::move(done));
}

absl::Status EmbeddedStore::Scrub(WriteTurn& turn, bool live) {
  if (!journal_.holds_erased() || !CheckWritable().ok()) return absl::OkStatus();
  if (version_ < journal_.erased_version()) {  // The checkpoint needs a version of its own.
    v1::Durability durability = durability_;
    const auto nothing = [](const ReadView& /*view*/) { return WriteBatch(); };
    RETURN_IF_ERROR(Commit({}, nothing, durability).status());
  }
  return TakeCheckpoint(turn, live);
}

void EmbeddedStore::ConsiderScrub(std::chrono::steady_clock::time_point now) {
  if (now < next_scrub_ || !journal_.holds_erased() || scrub_queued_.exchange(true)) return;
  next_scrub_ = now + kScrubInterval;
  options_.run_upkeep([self = shared_from_this()] {
    const std::lock_guard upkeep(self->upkeep_mutex_);
    WriteTurn turn(*self->queue_);
    const absl::Status status = self->Scrub(turn, /*live=*/true);
    if (!status.ok() && !self->stopping_) {
      self->Warn("what was forgotten is still in its files: " + MessageOf(status));
    }
    self->scrub_queued_ = false;
  });
}

absl::StatusOr<Draft> EmbeddedStore::Copy(const Path& directory, const RequestKey& key,
                                          const ModelNames& names) {
  const std::lock_guard upkeep(upkeep_mutex_);
  WriteTurn turn(*queue_);
  RETURN_IF_ERROR(unreadable_);
  // So that no copy holds a write that a power cut takes from the model. A read-only
  // model is copied as it is, since that may be the way to rescue it.
  journal_.Sync().IgnoreError();
  return Scan(turn, /*live=*/true, directory, key, names);
}

}  // namespace factord::kvstore
