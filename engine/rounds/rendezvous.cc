#include "engine/rounds/rendezvous.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "status/errors.h"

namespace factord::engine {

absl::Status CheckWorker(const v1::Sync& sync, uint32_t worker) {
  if (sync.workers() == 0) {
    return FailedPrecondition(
        "the model has no rounds and no barrier, since its spec has no sync.workers");
  }
  if (worker < sync.workers()) return absl::OkStatus();
  return InvalidArgument("worker is {}; the model's workers are 0 to {}", worker,
                         sync.workers() - 1);
}

absl::Status Rendezvous::Add(Member member, Clock::time_point now) {
  const Caller& caller = member.caller;
  for (const Member& earlier : members_) {
    const kvstore::RequestKey& key = earlier.caller.key;
    if (!key.id.empty() && key.id == caller.key.id) {
      if (key.fingerprint != caller.key.fingerprint) return kvstore::IdWasUsed(key.id);
    } else if (earlier.caller.worker == caller.worker) {
      return AlreadyExists(
          "worker {} is waiting already, with another request; give each worker its own number",
          caller.worker);
    }
  }
  // Calls that give up and come straight back must not put the timeout off for ever.
  constexpr std::chrono::seconds kRejoinGrace{1};
  if (members_.empty() && (!emptied_at_ || now - *emptied_at_ > kRejoinGrace)) began_ = now;
  emptied_at_.reset();
  members_.push_back(std::move(member));
  return absl::OkStatus();
}

void Rendezvous::Dismiss(const std::function<absl::Status(const Member&)>& check,
                         Clock::time_point now) {
  const size_t dismissed = std::erase_if(members_, [&](const Member& member) {
    const absl::Status status = check(member);
    if (!status.ok()) member.caller.done(status);
    return !status.ok();
  });
  if (dismissed > 0 && members_.empty()) emptied_at_ = now;
}

std::optional<Rendezvous::End> Rendezvous::TryToEnd(const std::string& name, const v1::Sync& sync,
                                                    Misses& misses, Clock::time_point now) {
  if (members_.empty()) return std::nullopt;
  std::vector<bool> present(sync.workers());
  for (const Member& member : members_) present.at(member.caller.worker) = true;
  std::vector<uint32_t> absent(sync.workers());
  std::iota(absent.begin(), absent.end(), 0);
  std::erase_if(absent, [&](uint32_t worker) { return present[worker]; });

  const size_t needed = sync.min_workers() == 0 ? sync.workers() : sync.min_workers();
  const bool enough = sync.workers() - absent.size() >= needed;
  const bool awaited = std::ranges::any_of(absent, [&](uint32_t worker) {
    return sync.max_misses() == 0 || misses[worker] < sync.max_misses();
  });
  const std::chrono::duration<double> waited = now - began_;
  if (waited.count() < sync.timeout_seconds() && (awaited || !enough)) return std::nullopt;

  End end{std::exchange(members_, {}), absent};
  if (enough) {
    for (const uint32_t worker : absent) ++misses[worker];
  } else {
    end.status = DeadlineExceeded(
        "{} failed: worker{} {} did not come within {:g} s, and it needs {} of {}; send it again "
        "when they are back, or change the spec's sync",
        name, absent.size() == 1 ? "" : "s", absl::StrJoin(absent, ", "), sync.timeout_seconds(),
        needed, sync.workers());
  }
  return end;
}

}  // namespace factord::engine
