#include "engine/fit/backlog.h"

#include <algorithm>
#include <array>

#include "engine/learner/learner.h"
#include "engine/model/items.h"
#include "status/errors.h"

namespace factord::engine {

using kvstore::WriteBatch;

namespace {

absl::Status BeingFitted() {
  return Aborted("it is being fitted; send the write again when the job has ended");
}

size_t BytesBesideIds(const Inputs& inputs) {
  constexpr size_t kBytesOfInput = 256;  // Its place in a map, and its blocks' headers.
  size_t bytes = inputs.event_bytes();
  for (const tabular::RawColumn& column : inputs.columns()) bytes += kBytesOfInput + column.bytes();
  for (const auto& [name, data] : inputs.all()) {
    bytes += kBytesOfInput + inputs.values(name).size_bytes();
    if (const auto* bags = std::get_if<Bags>(&data))
      bytes += bags->weights.size() * sizeof(float) + bags->offsets.size() * sizeof(size_t);
  }
  return bytes;
}

}  // namespace

// One write, with ids of its own. It is an erasure, or events, or changes of items, or else
// results.
class Backlog::Entry {
 public:
  using Made = absl::StatusOr<std::shared_ptr<const Entry>>;

  explicit Entry(kvstore::MemoryBudget& memory) : memory_(memory) {}

  static Made OfErasure(kvstore::MemoryBudget& memory, std::shared_ptr<const Erasure> erasure) {
    const auto entry = std::make_shared<Entry>(memory);
    entry->erasure_ = std::move(erasure);
    return Charged(entry, entry->erasure_->bytes());
  }

  // Keeps the events. They stay unconverted until the next model is known.
  static Made OfEvents(kvstore::MemoryBudget& memory, const Inputs& events, const Learner* next) {
    kvstore::IdKeeper features;
    const absl::StatusOr<Inputs> suited =
        next == nullptr ? events : next->AdoptEvents(events, features);
    if (!suited.ok()) {
      return Aborted("it is being fitted into a model that would refuse these events: {}",
                     MessageOf(suited.status()));
    }
    const auto entry = std::make_shared<Entry>(memory);
    return Charged(entry, BytesBesideIds(entry->events_.emplace(suited->Copy(entry->ids_))));
  }

  // Keeps the changes, since the Fit may bring other details for them to apply to.
  static Made OfItemChanges(kvstore::MemoryBudget& memory, const Items& changes) {
    const auto entry = std::make_shared<Entry>(memory);
    entry->item_changes_ = changes;
    return Charged(entry, entry->item_changes_.SpaceUsedExcludingSelfLong());
  }

  static Made OfResults(kvstore::MemoryBudget& memory, const WriteBatch& batch) {
    const auto entry = std::make_shared<Entry>(memory);
    entry->results_ = {.blobs = batch.blobs, .deletions = batch.deletions, .round = batch.round};
    size_t bytes = 0;
    for (kvstore::Blob& blob : entry->results_.blobs) {
      entry->ids_.Keep(blob.id);
      bytes += sizeof(blob) + blob.value.size();
    }
    for (kvstore::TableIds& rows : entry->results_.deletions) entry->ids_.Keep(rows.ids);
    return Charged(entry, bytes);
  }

  const std::shared_ptr<const Erasure>& erasure() const { return erasure_; }
  const std::optional<Inputs>& events() const { return events_; }

  absl::StatusOr<WriteBatch> Prepare(const Learner& learner, const kvstore::ReadView& view) const {
    if (erasure_ != nullptr) return erasure_->Prepare(learner, view);
    if (events_) {
      ASSIGN_OR_RETURN(Learned learned, learner.Train(view, *events_));
      return std::move(learned.batch);
    }
    if (!item_changes_.empty()) return PrepareUpdateItems(learner, view, item_changes_);
    WriteBatch batch = results_;
    // Other tables are gone, or will move over as they are.
    std::erase_if(batch.deletions,
                  [&](const auto& rows) { return !view.FindTable(rows.table).ok(); });
    if (batch.blobs.empty()) return batch;
    ASSIGN_OR_RETURN(const kvstore::BlobTable* before, view.BorrowBlobs());
    RETURN_IF_ERROR(learner.LearnDetails(view, *before, batch));
    return batch;
  }

 private:
  static Made Charged(const std::shared_ptr<Entry>& entry, size_t bytes) {
    constexpr size_t kBytesOfKeeper = 640;  // Even an empty one has a block.
    RETURN_IF_ERROR(
        entry->memory_.RaiseTo(sizeof(Entry) + kBytesOfKeeper + entry->ids_.bytes() + bytes));
    return entry;
  }

  kvstore::MemoryCharge memory_;
  kvstore::IdKeeper ids_;
  std::shared_ptr<const Erasure> erasure_;
  std::optional<Inputs> events_;
  Items item_changes_;
  WriteBatch results_;
};

absl::Status Backlog::Begin(std::shared_ptr<const Learner> next, bool in_history,
                            std::stop_token stop) {
  const std::lock_guard lock(mutex_);
  next_ = std::move(next);
  stop_ = std::move(stop);
  Entries early = std::exchange(entries_, {});
  for (; !in_history && !early.empty(); early.pop_front()) {
    const auto& events = early.front()->events();
    const Entry::Made entry =
        events ? Entry::OfEvents(memory_, *events, next_.get()) : early.front();
    if (absl::IsAborted(entry.status())) continue;  // They were for the model that is replaced.
    RETURN_IF_ERROR(entry.status());
    entries_.push_back(*entry);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Backlog::Entry>> Backlog::EntryOf(
    const Learner& learner, const Intent& intent, const WriteBatch& batch) const {
  if (intent.erasure != nullptr) return Entry::OfErasure(memory_, intent.erasure);
  if (intent.events != nullptr) return Entry::OfEvents(memory_, *intent.events, next_.get());
  if (!next_) return nullptr;
  if (intent.item_changes != nullptr) return Entry::OfItemChanges(memory_, *intent.item_changes);
  if (SetsDetails(intent, batch)) return Entry::OfResults(memory_, {.blobs = batch.blobs});

  // Nobody asked for an automatic Fit, so the user's own tables stay open.
  const auto is_closed = [&](const kvstore::RowUpdate& rows) {
    return !automatic_ || learner.Owns(rows.table);
  };
  if (batch.settings || !batch.tables.empty() || std::ranges::any_of(batch.rows, is_closed) ||
      (batch.round && !automatic_)) {
    return BeingFitted();
  }
  if (batch.deletions.empty() && !batch.round) return nullptr;
  return Entry::OfResults(memory_, batch);
}

absl::Status Backlog::Admit(const Learner& learner, const Intent& intent, WriteBatch& batch) {
  const std::lock_guard lock(mutex_);
  if (!abort_reason_.ok() || stop_.stop_requested()) return absl::OkStatus();
  Entry::Made entry = EntryOf(learner, intent, batch);
  if (!entry.ok() && !automatic_) return entry.status();
  if (entry.ok() && *entry == nullptr) return absl::OkStatus();
  if (absl::IsAborted(entry.status())) entry = Cancelled("the refit gave way to a write");

  batch.on_install = [self = shared_from_this(), entry, others = std::move(batch.on_install)] {
    if (others) others();
    const std::lock_guard installing(self->mutex_);
    if (entry.ok()) self->entries_.push_back(*entry);
    self->abort_reason_.Update(entry.status());
  };
  return absl::OkStatus();
}

absl::Status Backlog::CheckMayGather() const {
  const std::lock_guard lock(mutex_);
  return next_ && !automatic_ && !stop_.stop_requested() ? BeingFitted() : absl::OkStatus();
}

absl::Status Backlog::CheckWanted() const {
  const std::lock_guard lock(mutex_);
  return stop_.stop_requested() ? Cancelled("the fit was cancelled") : abort_reason_;
}

void Backlog::EraseFrom(kvstore::PairTable& rows) const {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : entries_) {
    if (entry->erasure() != nullptr) entry->erasure()->EraseFrom(rows);
  }
}

void Backlog::EraseFrom(kvstore::BlobTable& details) const {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : entries_) {
    if (entry->erasure() == nullptr) continue;
    for (const kvstore::Id item : entry->erasure()->items())
      details.Write(std::array{kvstore::Blob{item}});
  }
}

absl::StatusOr<size_t> Backlog::Replay(const Learner& learner, const kvstore::ReadView& view,
                                       const kvstore::Handover::Apply& apply) {
  std::unique_lock lock(mutex_);
  Entries entries = std::exchange(entries_, {});
  lock.unlock();
  const size_t writes = entries.size();
  for (; !entries.empty(); entries.pop_front()) {
    RETURN_IF_ERROR(CheckWanted());
    ASSIGN_OR_RETURN(const WriteBatch batch,
                     Within("a write during the fit", entries.front()->Prepare(learner, view)));
    RETURN_IF_ERROR(apply(batch));
  }
  return writes;
}

}  // namespace factord::engine
