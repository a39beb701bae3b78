#include "engine/rounds/rounds.h"

#include <set>
#include <utility>

#include "engine/model/model.h"
#include "kvstore/update/push.h"
#include "status/errors.h"

namespace factord::engine {

using kvstore::ReadView;
using kvstore::WriteBatch;

// The callers to answer when a write turn ends. A call that is left waiting is not among them.
struct Rounds::Turn {
  void Answer(const absl::StatusOr<uint64_t>& version) {
    outcome.version = version.value_or(0);
    if (counted_in != nullptr) {
      counted_in->CountRound(version.ok(), outcome.absent_workers.size());
      counted_in->CountRejections(outcome.rejections.size());
    }
    const auto result = version.ok() ? absl::StatusOr<Outcome>(outcome) : version.status();
    for (const Caller::Done& done : callers) done(result);
  }

  std::string request_id;  // Of the turn's own write.
  std::vector<Caller::Done> callers;
  Outcome outcome;
  bool ran = false;
  std::shared_ptr<Activity> counted_in;  // Set if it ends a round.
};

void Rounds::Push(Caller caller, uint64_t round, const ReadGradients& read_gradients) {
  Join(round_, std::move(caller), [=](const ReadView& view) -> absl::StatusOr<kvstore::Gradients> {
    if (round == view.round()) return read_gradients(view);
    return Aborted("the push is {}: it is for round {}, and the current round is {}",
                   round < view.round() ? "stale" : "early", round, view.round());
  });
}

void Rounds::Barrier(Caller caller) {
  Join(barrier_, std::move(caller), [](const ReadView& /*view*/) { return kvstore::Gradients(); });
}

void Rounds::Join(WaitPoint& point, Caller caller, const ReadGradients& admit) {
  const auto turn = std::make_shared<Turn>(Turn{caller.key.id, {caller.done}});
  kvstore::RequestKey key = caller.key;
  // The wait for the turn is no fault of the workers that are queued behind this one.
  auto prepare = [this, &point, turn, admit, now = Clock::now(),
                  time = std::chrono::system_clock::now(), caller = std::move(caller)](
                     const Learner& learner, const ReadView& view) -> absl::StatusOr<WriteBatch> {
    const v1::Sync& sync = learner.spec().sync();
    RETURN_IF_ERROR(CheckWorker(sync, caller.worker));
    absl::StatusOr<kvstore::Gradients> gradients = admit(view);

    std::unique_lock lock(mutex_);
    misses_.erase(caller.worker);  // Even a stale push shows that it is back.
    RETURN_IF_ERROR(gradients.status());
    RETURN_IF_ERROR(caller.check_waiting());
    DismissInvalidMembers(point, sync, view, now);
    RETURN_IF_ERROR(point.rendezvous.Add(
        {caller, {caller.worker, *std::move(gradients), time}, view.version()}, now));
    turn->callers.clear();
    return TryToEnd(point, sync, view, now, *turn, std::move(lock));
  };
  model_.Write(std::move(key), std::move(prepare), std::bind_front(&Turn::Answer, turn),
               {.gathers = true});
}

void Rounds::Tick(Clock::time_point now) {
  Tick(round_, now);
  Tick(barrier_, now);
}

size_t Rounds::waiting() {
  const std::lock_guard lock(mutex_);
  return round_.rendezvous.size() + barrier_.rendezvous.size();
}

void Rounds::Tick(WaitPoint& point, Clock::time_point now) {
  {
    const std::lock_guard lock(mutex_);
    if (point.rendezvous.empty() || std::exchange(point.tick_queued, true)) return;
  }
  const auto turn = std::make_shared<Turn>();
  const auto prepare = [this, &point, turn, now](const Learner& learner, const ReadView& view) {
    std::unique_lock lock(mutex_);
    point.tick_queued = false;
    turn->ran = true;
    DismissInvalidMembers(point, learner.spec().sync(), view, now);
    return TryToEnd(point, learner.spec().sync(), view, now, *turn, std::move(lock));
  };
  model_.Write({}, prepare,
               [this, &point, turn, now](const absl::StatusOr<uint64_t>& version) {
                 if (turn->ran) return turn->Answer(version);
                 // The model takes no writes: it is deleted, read-only or being fitted. A full
                 // queue passes.
                 absl::Status refusal = absl::IsResourceExhausted(version.status())
                                            ? model_.store().Read().status()
                                            : version.status();
                 const std::lock_guard lock(mutex_);
                 point.tick_queued = false;
                 point.rendezvous.Dismiss(
                     [&](const Rendezvous::Member& /*member*/) { return refusal; }, now);
               },
               {.gathers = true});
}

void Rounds::DismissInvalidMembers(WaitPoint& point, const v1::Sync& sync, const ReadView& view,
                                   Clock::time_point now) {
  point.rendezvous.Dismiss(
      [&](const Rendezvous::Member& member) {
        RETURN_IF_ERROR(member.caller.check_waiting());
        RETURN_IF_ERROR(CheckWorker(sync, member.caller.worker));
        return point.is_round ? kvstore::CheckBaseVersion(view, member.version) : absl::OkStatus();
      },
      now);
}

absl::StatusOr<WriteBatch> Rounds::TryToEnd(WaitPoint& point, v1::Sync sync, const ReadView& view,
                                            Clock::time_point now, Turn& turn,
                                            std::unique_lock<std::mutex> lock) {
  // A worker that was left out of a barrier would be one behind at every later one.
  if (!point.is_round) sync.set_min_workers(0);
  const std::string name = point.is_round ? fmt::format("round {}", view.round()) : "the barrier";
  std::optional<Rendezvous::End> end = point.rendezvous.TryToEnd(name, sync, misses_, now);
  lock.unlock();
  if (!end) return kvstore::NothingToWrite();
  for (Rendezvous::Member& member : end->members) {
    turn.callers.push_back(std::move(member.caller.done));
  }
  turn.outcome.absent_workers = std::move(end->absent);
  if (point.is_round) turn.counted_in = model_.activity();
  RETURN_IF_ERROR(end->status);

  std::set<uint32_t> workers;
  std::vector<kvstore::Sender> senders;
  std::vector<kvstore::RequestKey> keys;
  for (Rendezvous::Member& member : end->members) {
    const kvstore::RequestKey& key = member.caller.key;
    if (!workers.insert(member.caller.worker).second) continue;
    senders.push_back(std::move(member.sender));
    if (!key.id.empty() && key.id != turn.request_id) keys.push_back(key);
  }
  ASSIGN_OR_RETURN(kvstore::Gradients merged,
                   kvstore::MergeSenders(view, kvstore::Senders::kWorkers, std::move(senders),
                                         turn.outcome.rejections));
  ASSIGN_OR_RETURN(WriteBatch batch, kvstore::PrepareSteps(view, std::move(merged)));
  if (point.is_round) batch.round = view.round() + 1;
  batch.joint_requests = std::move(keys);
  return batch;
}

}  // namespace factord::engine
