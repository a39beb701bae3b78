#include "service/base/request_budget.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "service/base/resources.h"
#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::service {
namespace {

bool IsLargeClaim(size_t bytes) { return bytes > size_t{1} << 20; }

}  // namespace

absl::Status NoRoomInFlight() {
  return Because(Refusal::kOverloaded,
                 ResourceExhausted("the server is overloaded: calls in flight fill their share of "
                                   "--max-memory; send it again, or send less at once"));
}

void RequestBudget::Totals::Replace(size_t old_bytes, size_t new_bytes) {
  (IsLargeClaim(old_bytes) ? large : small) -= old_bytes;
  (IsLargeClaim(new_bytes) ? large : small) += new_bytes;
}

bool RequestBudget::Totals::Allow(size_t bytes, size_t limit) const {
  const size_t reserve = limit / 8;
  if (!IsLargeClaim(bytes)) {
    // The smallest get in even where many pushes wait for their rounds.
    constexpr size_t kTiny = 64 << 10;
    return small <= reserve || small + large <= limit + (bytes <= kTiny ? reserve : 0);
  }
  return large + std::max(small, reserve) <= limit || (large == bytes && small <= 2 * reserve);
}

// With the program itself, a sixth stays within a third of the models' limit.
size_t RequestBudget::share() const { return std::max(models_.limit() / 6, size_t{84} << 20); }

size_t RequestBudget::spare() const {
  return borrows_ ? models_.limit() - std::min(models_.used(), models_.limit()) : 0;
}

size_t RequestBudget::capacity() const { return share() + spare() / 3; }

size_t RequestBudget::limit() const {
  const size_t all = capacity();
  return all - std::min(connection_bytes_.load(), all / 4 * 3);
}

// Under any limit there is room for the largest message of floats, both as it came and parsed.
// While the models are small, there is room for the same in JSON.
size_t RequestBudget::max_request_bytes() const {
  constexpr size_t kBinary = size_t{144} << 20;
  constexpr size_t kJsonWithModels = size_t{384} << 20;
  return std::max({kBinary, kJsonWithModels - std::min(models_.used(), kJsonWithModels),
                   share() + spare() / 4 * 3});
}

bool RequestBudget::MakeRoom(const Claim& claim, size_t bytes, bool forced) {
  const size_t room = limit();
  Totals after = totals_;
  after.Replace(claim.bytes_, bytes);
  if (bytes <= claim.bytes_ || after.Allow(bytes, room)) return true;

  const auto now = Progress::Clock::now();
  std::vector<std::tuple<bool, size_t, Claim*>> candidates;  // Stalled, bytes, claim.
  for (Claim* const other : waiting_) {
    if (other == &claim || other->bytes_ == 0) continue;
    const bool stalled = other->is_stalled(now);
    const bool comes_first = !IsLargeClaim(bytes) || other->bytes_ < bytes;
    const bool outranked = forced || (comes_first && !claim.is_stalled(now));
    if (stalled || (outranked && IsLargeClaim(other->bytes_))) {
      candidates.emplace_back(stalled, other->bytes_, other);
    }
  }
  std::ranges::sort(candidates, std::greater());
  for (size_t last = 0; last < candidates.size(); ++last) {
    after.Replace(std::get<size_t>(candidates[last]), 0);
    if (!after.Allow(bytes, room)) continue;
    for (size_t i = 0; i <= last; ++i) Evict(*std::get<Claim*>(candidates[i]));
    return true;
  }
  return false;
}

void RequestBudget::Evict(Claim& claim) {
  Set(claim, 0);
  waiting_.erase(&claim);
  claim.evicted_ = true;
  if (claim.on_evicted_) claim.on_evicted_();
}

void RequestBudget::Set(Claim& claim, size_t bytes) {
  if (IsLargeClaim(claim.bytes_) && bytes < claim.bytes_) released_bytes_ += claim.bytes_ - bytes;
  totals_.Replace(std::exchange(claim.bytes_, bytes), bytes);
}

void RequestBudget::EvictStalled() {
  const auto now = Progress::Clock::now();
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (totals_.small + totals_.large <= limit()) break;
    Claim& claim = **next++;
    if (IsLargeClaim(claim.bytes_) && claim.is_stalled(now) &&
        !totals_.Allow(claim.bytes_, limit())) {
      Evict(claim);
    }
  }
}

int64_t RequestBudget::MeasureUnaccounted() {
  const size_t resident = ResidentBytes();
  const std::lock_guard lock(mutex_);
  return static_cast<int64_t>(resident - models_.used() - totals_.small - totals_.large);
}

void RequestBudget::Tick() {
  // One thread's heap would keep what another now needs. So it is trimmed when much has been
  // released, or has piled up in any other way.
  const size_t much = capacity() / 4;
  const int64_t unaccounted = MeasureUnaccounted();
  min_unaccounted_ = std::min(min_unaccounted_, unaccounted);
  {
    const std::lock_guard lock(mutex_);
    EvictStalled();
    if (released_bytes_ < much && std::cmp_less(unaccounted - min_unaccounted_, much)) return;
    released_bytes_ = 0;
  }
  kvstore::ReturnFreeMemory();
  min_unaccounted_ = MeasureUnaccounted();
}

absl::Status Claim::Resize(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  if (evicted_ || !budget_.MakeRoom(*this, bytes, /*forced=*/false)) return NoRoomInFlight();
  budget_.Set(*this, bytes);
  return absl::OkStatus();
}

absl::Status Claim::ResizeForRequest(size_t bytes) {
  const size_t most = budget_.max_request_bytes();
  if (bytes <= most) return Resize(bytes);
  return Because(Refusal::kMemory,
                 ResourceExhausted("the request has so many entries that reading it would take {}, "
                                   "and there is room for {}; split it, or raise --max-memory",
                                   SizeText(bytes), SizeText(most)));
}

absl::Status Claim::ResizeForReply(size_t bytes, bool may_refuse) {
  if (may_refuse) return Resize(bytes);
  const std::lock_guard lock(budget_.mutex_);
  budget_.MakeRoom(*this, bytes, /*forced=*/true);
  budget_.Set(*this, bytes);
  return absl::OkStatus();
}

void Claim::AwaitClient(const Progress& progress, std::function<void()> on_evicted) {
  const std::lock_guard lock(budget_.mutex_);
  progress_ = &progress;
  on_evicted_ = std::move(on_evicted);
  budget_.waiting_.insert(this);
}

void Claim::StopWaiting() {
  const std::lock_guard lock(budget_.mutex_);
  EndWait();
}

void Claim::Release() {
  const std::lock_guard lock(budget_.mutex_);
  EndWait();
  budget_.Set(*this, 0);
}

void Claim::EndWait() {
  if (std::exchange(progress_, nullptr) != nullptr) budget_.waiting_.erase(this);
  evicted_ = false;
}

bool Claim::is_stalled(Progress::Clock::time_point now) const {
  return progress_ != nullptr && now - progress_->since() > std::chrono::milliseconds(250);
}

}  // namespace factord::service
