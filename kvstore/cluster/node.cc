#include "kvstore/cluster/node.h"

#include <algorithm>
#include <vector>

namespace factord::kvstore::cluster {

Node::Known& Node::Add(const std::string& name) {
  Known& known = stores_[name];
  if (known.store == nullptr)
    known = {std::make_shared<ClusterStore>(context_, registry_, name, listener_), Clock::now()};
  return known;
}

std::shared_ptr<ClusterStore> Node::Open(const std::string& name) {
  const std::lock_guard lock(mutex_);
  Known& known = Add(name);
  known.opened = Clock::now();
  return known.store;
}

std::map<std::string, Node::Known> Node::Copy() const {
  const std::lock_guard lock(mutex_);
  return stores_;
}

std::string Node::WriterOf(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = stores_.find(name);
  return found == stores_.end() ? "" : found->second.store->writer_lease().writer();
}

Clock::duration Node::lag() const {
  const std::lock_guard lock(mutex_);
  Clock::duration lag = Clock::now() - followed_at_;
  for (const auto& [name, known] : stores_) lag = std::max(lag, known.store->follower().lag());
  return lag;
}

absl::Status Node::Refresh(const std::string& name) {
  if (!registry_.snapshot()->names.contains(name)) return absl::OkStatus();
  return Open(name)->follower().Refresh();
}

absl::Status Node::Follow() {
  const std::lock_guard following(follow_mutex_);
  const Clock::time_point asked = Clock::now();
  const auto snapshot = registry_.Refresh();
  if (snapshot.ok()) {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, stamp] : (*snapshot)->names) Add(name);
    followed_at_ = asked;
  }
  const std::map<std::string, Known> stores = Copy();
  std::vector<Command> commands;
  for (const auto& [name, known] : stores) {
    commands.push_back(known.store->head().SummaryCommand());
    commands.push_back(known.store->head().LeaseCommand());
  }
  const std::vector<absl::StatusOr<Answer>> answers = context_.valkey.TryAll(commands);
  absl::Status status = snapshot.status();
  auto answer = answers.begin();
  for (const auto& [name, known] : stores) {
    const absl::StatusOr<Answer>& summary = *answer++;
    const absl::StatusOr<Answer>& lease = *answer++;
    if (lease.ok()) known.store->writer_lease().Observe({std::string(lease->text())});
    status.Update(summary.ok()
                      ? known.store->follower().Observe(Head::ParseSummary(*summary), asked)
                      : summary.status());
  }
  return status;
}

void Node::Audit() {
  for (const auto& [name, known] : Copy()) {
    const Follower::Turn turn = known.store->follower().TakeTurn();
    known.store->follower().Audit().IgnoreError();  // The upkeep tries again.
  }
}

void Node::Maintain() {
  const auto snapshot = registry_.snapshot();
  const Clock::time_point long_ago = Clock::now() - context_.settings.lease;
  for (const auto& [name, known] : Copy()) {
    ClusterStore& store = *known.store;
    store.writer_lease().RenewIfDue();
    const bool unused =
        !store.follower().exists() && known.opened < long_ago && !store.IsWrittenElsewhere();
    const auto registered = snapshot->names.find(name);
    if (registered != snapshot->names.end()) {
      store.QueueUpkeep({registered->second, unused});
    } else if (store.follower().exists()) {
      store.QueueUpkeep({});
    } else if (unused) {
      std::unique_lock lock(mutex_);
      // Besides the map and this copy, a call may have it.
      if (stores_.at(name).opened != known.opened || known.store.use_count() > 2) continue;
      stores_.erase(name);
      lock.unlock();
      store.writer_lease().GiveUp();
    }
  }
  context_.cache.Trim();

  // Tables do not take their memory from the heap, so what the cache gave up has to leave that.
  const size_t cached = context_.cache.use().bytes;
  most_cached_ = std::max(most_cached_, cached);
  if (most_cached_ - cached <= context_.options.memory.limit() / 16) return;
  most_cached_ = cached;
  ReturnFreeMemory();
}

}  // namespace factord::kvstore::cluster
