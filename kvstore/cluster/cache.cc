#include "kvstore/cluster/cache.h"

#include <algorithm>
#include <functional>
#include <new>

namespace factord::kvstore::cluster {
namespace {

// The memory that an item takes, with its share of the index and the allocator's overhead.
constexpr size_t kItemBytes = 64;

// The lock is held for this many cells at a time.
constexpr size_t kCellsAtOnce = 256;

}  // namespace

void CellCache::Item::Set(std::string_view cell) {
  if (cell.size() != size) {
    char* const room = cell.size() > sizeof(small) ? new char[cell.size()] : nullptr;
    if (!is_small()) delete[] large;
    size = cell.size();
    if (!is_small()) large = room;
  }
  std::ranges::copy(cell, is_small() ? small.data() : large);
}

CellCache::~CellCache() {
  for (Slot slot = 0; slot < index_.size(); ++slot) At(slot).Set({});
}

std::vector<uint32_t> CellCache::Find(uint64_t scope, std::span<const Id> ids,
                                      VisitCell visit) const {
  std::vector<uint32_t> misses;
  std::vector<Id> keys;
  std::vector<Slot> slots;
  // In several passes, so that the misses of the processor's caches overlap.
  for (size_t first = 0; first < ids.size(); first += kCellsAtOnce) {
    const std::span<const Id> some = ids.subspan(first, std::min(kCellsAtOnce, ids.size() - first));
    keys.resize(some.size());
    std::ranges::transform(some, keys.begin(), std::bind_front(KeyOf, scope));
    slots.assign(some.size(), kNoSlot);
    const ReadWriteLock::Shared lock = lock_.Share();
    index_.Guess(keys, slots);
    for (const Slot slot : slots) {
      if (slot != kNoSlot) index_.Prefetch(slot, sizeof(Item) / sizeof(float));
    }
    for (size_t i = 0; i < some.size(); ++i) {
      slots[i] = index_.Confirm(slots[i], keys[i]);
      if (slots[i] == kNoSlot) continue;
      const std::string_view start = At(slots[i]).cell().substr(0, 5 * kCacheLine);
      for (size_t at = 0; at < start.size(); at += kCacheLine) __builtin_prefetch(&start[at]);
    }
    for (size_t i = 0; i < some.size(); ++i) {
      if (slots[i] == kNoSlot || At(slots[i]).check != CheckOf(scope, some[i])) {
        misses.push_back(first + i);
        continue;
      }
      const Item& item = At(slots[i]);
      const std::atomic_ref was_read(item.was_read);
      if (!was_read.load(std::memory_order_relaxed))
        was_read.store(true, std::memory_order_relaxed);
      visit(first + i, item.cell());
    }
  }
  return misses;
}

void CellCache::Put(uint64_t scope, const Cells& cells) {
  const auto put = [&](Id id, std::string_view cell) {
    Slot slot = index_.Find(KeyOf(scope, id));
    if (slot == kNoSlot) {
      if (index_.size() - index_.free_slots() == kMaxSlots) return;
      slot = index_.FindOrAdd(KeyOf(scope, id));
      new (index_.Payload(slot)) Item;
      bytes_ += kItemBytes;
    }
    Item& item = At(slot);
    bytes_ += cell.size() - item.size;
    item.Set(cell);
    item.check = CheckOf(scope, id);
  };
  for (int next = 0; next < cells.ids_size();) {
    lock_.Exclusively([&] {
      for (size_t n = 0; n < kCellsAtOnce && next < cells.ids_size(); ++n, ++next)
        put(Id(cells.ids(next)), cells.values(next));
    });
    Trim();
  }
}

bool CellCache::IsOverfull() const {
  return bytes_ > memory_.limit() - std::min(memory_.limit(), memory_.used());
}

void CellCache::Trim() {
  while (IsOverfull()) lock_.Exclusively([this] { Evict(kCellsAtOnce); });
}

void CellCache::Evict(size_t most_cells) {
  for (size_t n = 0; n < most_cells && IsOverfull(); ++n) {
    const Slot slot = std::exchange(hand_, (hand_ + 1) % index_.size());
    if (index_.IsFree(slot) || std::exchange(At(slot).was_read, false)) continue;
    bytes_ -= kItemBytes + At(slot).size;
    At(slot).Set({});
    index_.Remove(index_.IdAt(slot));
  }
}

void CellCache::Count(size_t hits, size_t misses) {
  hits_.fetch_add(hits, std::memory_order_relaxed);
  if (misses > 0) misses_.fetch_add(misses, std::memory_order_relaxed);
}

}  // namespace factord::kvstore::cluster
