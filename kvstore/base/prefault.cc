#include "kvstore/base/prefault.h"

#include <sys/mman.h>

#include <utility>

namespace factord::kvstore {
namespace {

thread_local Prefault* current_prefault = nullptr;

// MADV_POPULATE_WRITE, which changes no contents. Before Linux 5.14 it fails, which does no harm.
constexpr int kPopulate = 23;

}  // namespace

Prefault::Prefault() : outer_(std::exchange(current_prefault, this)) {}

Prefault::~Prefault() { current_prefault = outer_; }

void Prefault::Offer(void* pages, size_t bytes) {
  if (current_prefault == nullptr || (current_prefault->offered_ += bytes) <= kLeastBytes) return;
  current_prefault->work_ = std::async(std::launch::async | std::launch::deferred,
                                       [=] { madvise(pages, bytes, kPopulate); });
}

}  // namespace factord::kvstore
