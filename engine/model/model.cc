#include "engine/model/model.h"

#include <algorithm>

#include "engine/data/spec.h"
#include "engine/kinds/registry.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

// Says whether a write is an Assign or a Push to a table that is solved from the history.
bool WritesForeignRows(const Learner& learner, const Intent& intent,
                       const kvstore::WriteBatch& batch) {
  return learner.solves_from_history() && intent.events == nullptr && intent.erasure == nullptr &&
         !SetsDetails(intent, batch) &&
         std::ranges::any_of(batch.rows, [&](const kvstore::RowUpdate& rows) {
           return !rows.ids.empty() && learner.graph().parameters.contains(rows.table);
         });
}

}  // namespace

absl::Status Model::Await(uint64_t min_version) const {
  if (min_version == 0) return absl::OkStatus();
  return store_->ReadRows({min_version},
                          [](const kvstore::ReadView& /*view*/) { return absl::OkStatus(); });
}

absl::StatusOr<std::shared_ptr<const Learner>> Model::LearnerAt(
    const kvstore::ReadView& view) const {
  const std::lock_guard lock(mutex_);
  if (learner_ == nullptr || bound_settings_ != view.settings()) {
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(view.settings()));
    ASSIGN_OR_RETURN(auto learner, BindStored(spec));
    RETURN_IF_ERROR(learner->CheckTables(view));
    learner->item_caches().ChargeTo(memory_);
    learner_ = std::move(learner);
    bound_settings_ = view.settings();
  }
  return learner_;
}

absl::StatusOr<Scores> Model::Score(const Inputs& inputs,
                                    const kvstore::ReadOptions& options) const {
  Scores scores;
  RETURN_IF_ERROR(store_->ReadRows(options, [&](kvstore::ReadView view) {
    ASSIGN_OR_RETURN(const auto learner, LearnerAt(view));
    ASSIGN_OR_RETURN(const auto encoded, learner->Encode(inputs, /*labelled=*/false));
    ASSIGN_OR_RETURN(scores, learner->Score(std::move(view), encoded ? *encoded : inputs));
    return absl::OkStatus();
  }));
  return scores;
}

absl::StatusOr<kvstore::WriteBatch> Model::PrepareInTurn(const Prepare& prepare,
                                                         const Intent& intent,
                                                         const kvstore::ReadView& view) const {
  const auto named = [this](const absl::Status& status) {
    return status.ok() ? status : Within("model " + Quoted(name_), status);
  };
  const std::vector<std::shared_ptr<WriteWatcher>> watchers = Watchers();
  for (const auto& watcher : watchers) {
    if (intent.gathers) RETURN_IF_ERROR(named(watcher->CheckMayGather()));
  }
  ASSIGN_OR_RETURN(const auto learner, LearnerAt(view));
  ASSIGN_OR_RETURN(kvstore::WriteBatch batch, prepare(*learner, view));
  if (batch.settings && restoring_) {
    return Aborted("model {} is being restored; send the change again afterwards", Quoted(name_));
  }
  if (SetsDetails(intent, batch) && restoring_)
    return Unavailable("model {} is being restored; send the details again", Quoted(name_));
  if (WritesForeignRows(*learner, intent, batch)) RETURN_IF_ERROR(MarkForeignRows(view, batch));
  for (const auto& watcher : watchers)
    RETURN_IF_ERROR(named(watcher->Admit(*learner, intent, batch)));
  return batch;
}

void Model::Write(kvstore::RequestKey key, Prepare prepare, const kvstore::Store::Done& done,
                  Intent intent) {
  store_->Write(std::move(key),
                std::bind_front(&Model::PrepareInTurn, shared_from_this(), std::move(prepare),
                                std::move(intent)),
                done);
}

void Model::Watch(const std::shared_ptr<WriteWatcher>& watcher) {
  const std::lock_guard lock(mutex_);
  std::erase_if(watchers_,
                [&](const auto& other) { return other.expired() || other.lock() == watcher; });
  watchers_.push_back(watcher);
}

std::vector<std::shared_ptr<WriteWatcher>> Model::Watchers() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<WriteWatcher>> alive;
  for (const auto& watcher : watchers_) {
    if (std::shared_ptr<WriteWatcher> one = watcher.lock()) alive.push_back(std::move(one));
  }
  return alive;
}

}  // namespace factord::engine
