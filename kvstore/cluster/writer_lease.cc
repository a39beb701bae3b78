#include "kvstore/cluster/writer_lease.h"

#include "status/errors.h"

namespace factord::kvstore::cluster {

std::optional<Lease> WriterLease::held() const {
  const std::lock_guard lock(mutex_);
  return begun_ && Clock::now() - renewed_ < settings_.lease ? std::optional(own_) : std::nullopt;
}

std::string WriterLease::writer() const {
  if (held()) return settings_.address;
  const std::lock_guard lock(mutex_);
  return seen_;
}

absl::StatusOr<std::optional<Lease>> WriterLease::Take() {
  Invalidate();
  const Clock::time_point asked = Clock::now();
  const Lease wanted = Lease::For(settings_.address);
  ASSIGN_OR_RETURN(const Lease lease, head_.Take(wanted, settings_.lease));
  Observe(lease);
  if (lease.text != wanted.text) return std::nullopt;
  const std::lock_guard lock(mutex_);
  own_ = lease;
  renewed_ = asked;
  return lease;
}

void WriterLease::Begin() {
  const std::lock_guard lock(mutex_);
  begun_ = true;
}

void WriterLease::Invalidate() {
  const std::lock_guard lock(mutex_);
  begun_ = false;
}

void WriterLease::Observe(const Lease& lease) {
  const std::lock_guard lock(mutex_);
  seen_ = lease.address();
}

void WriterLease::RenewIfDue() {
  const Clock::time_point asked = Clock::now();
  std::unique_lock lock(mutex_);
  const Lease lease = own_;
  if (lease.text.empty() || asked - renewed_ < settings_.lease / 5) return;
  lock.unlock();
  const absl::StatusOr<bool> kept = head_.Renew(lease, settings_.lease);
  lock.lock();
  if (!kept.ok() || own_.text != lease.text) return;
  renewed_ = asked;
  if (*kept) return;
  own_ = {};
  begun_ = false;
}

void WriterLease::GiveUp() {
  std::unique_lock lock(mutex_);
  const Lease lease = std::exchange(own_, {});
  begun_ = false;
  lock.unlock();
  if (!lease.text.empty()) head_.Renew(lease, {}).IgnoreError();  // Or it runs out.
}

}  // namespace factord::kvstore::cluster
