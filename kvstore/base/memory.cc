#include "kvstore/base/memory.h"

#include <malloc.h>

#include <utility>

#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::kvstore {

absl::Status MemoryBudget::CheckRoom(size_t bytes) const {
  if (HasRoom(bytes)) return absl::OkStatus();
  return Because(Refusal::kMemory,
                 ResourceExhausted("that needs {} more memory, and {} of the {} that --max-memory "
                                   "allows are in use; delete a "
                                   "model, or raise the limit",
                                   SizeText(bytes), SizeText(used_), SizeText(limit_)));
}

MemoryCharge::MemoryCharge(MemoryCharge&& other) noexcept
    : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}

MemoryCharge& MemoryCharge::operator=(MemoryCharge&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

absl::Status MemoryCharge::RaiseTo(size_t bytes) {
  if (bytes <= bytes_) return absl::OkStatus();
  RETURN_IF_ERROR(budget_->CheckRoom(bytes - bytes_));
  Set(bytes);
  return absl::OkStatus();
}

bool MemoryCharge::TrySetWithLeeway(size_t bytes) {
  if (bytes == bytes_) return true;
  const size_t used = budget_->used() + bytes - bytes_;
  const size_t limit = budget_->limit();
  if (bytes > bytes_ && used > limit && used - limit > limit / 8) return false;
  Set(bytes);
  return true;
}

void MemoryCharge::Set(size_t bytes) { budget_->used_ += bytes - std::exchange(bytes_, bytes); }

void ReturnFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace factord::kvstore
