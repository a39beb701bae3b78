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

std::vector<Slot> CellCache::Locate(std::span<const Id> keys) const {
  std::vector<Slot> slots(keys.size(), kNoSlot);
  index_.Guess(keys, slots);
  for (const Slot slot : slots) {
    if (slot != kNoSlot) index_.Prefetch(slot, sizeof(Item) / sizeof(float));
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    slots[i] = index_.Confirm(slots[i], keys[i]);
    if (slots[i] == kNoSlot) continue;
    const std::string_view start = At(slots[i]).cell().substr(0, 5 * kCacheLine);
    for (size_t at = 0; at < start.size(); at += kCacheLine) __builtin_prefetch(&start[at]);
  }
  return slots;
}

std::vector<uint32_t> CellCache::Find(uint64_t scope, std::span<const Id> ids,
                                      VisitCell visit) const {
  std::vector<uint32_t> misses;
  std::vector<Id> keys;
  for (size_t first = 0; first < ids.size(); first += kCellsAtOnce) {
    const std::span<const Id> some = ids.subspan(first, std::min(kCellsAtOnce, ids.size() - first));
    keys.resize(some.size());
    std::ranges::transform(some, keys.begin(), std::bind_front(KeyOf, scope));
    const ReadWriteLock::Shared lock = lock_.Share();
    const std::vector<Slot> slots = Locate(keys);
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

void CellCache::Put(uint64_t scope, std::span<const Cell> cells) {
  if (bytes_ == 0 && room() < kItemBytes) return;
  std::vector<Id> keys;
  const auto put = [&](std::span<const Cell> some) {
    const std::vector<Slot> slots = Locate(keys);
    size_t growth = 0;
    for (size_t i = 0; i < some.size(); ++i) {
      Slot slot = slots[i] == kNoSlot ? index_.Find(keys[i]) : slots[i];  // An id may come twice.
      if (slot == kNoSlot) {
        if (index_.size() - index_.free_slots() == kMaxSlots) continue;
        slot = index_.FindOrAdd(keys[i]);
        new (index_.Payload(slot)) Item;
        growth += kItemBytes;
      }
      Item& item = At(slot);
      growth += some[i].value.size() - item.size;
      item.Set(some[i].value);
      item.check = CheckOf(scope, some[i].id);
    }
    bytes_ += growth;
  };
  for (size_t first = 0; first < cells.size(); first += kCellsAtOnce) {
    const std::span<const Cell> some =
        cells.subspan(first, std::min(kCellsAtOnce, cells.size() - first));
    keys.clear();
    for (const Cell& cell : some) keys.push_back(KeyOf(scope, cell.id));
    lock_.Exclusively([&] { put(some); });
    Trim();
  }
}

size_t CellCache::room() const {
  return memory_.limit() - std::min(memory_.limit(), memory_.used() + overlays_.used());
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
