// The hash index under every table, which gives each id a dense number, its slot.

#ifndef FACTORD_KVSTORE_TABLE_ID_INDEX_H_
#define FACTORD_KVSTORE_TABLE_ID_INDEX_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <limits>
#include <queue>
#include <span>
#include <string>
#include <vector>

#include "kvstore/base/floats.h"
#include "kvstore/base/id.h"
#include "kvstore/table/slab.h"

namespace factord::kvstore {

// Ids are numbered 0, 1, 2, ... in the order in which they arrive. The number of one that
// is removed is free until another arrives, or until IdIndex::Compact.
using Slot = uint32_t;
inline constexpr Slot kNoSlot = std::numeric_limits<Slot>::max();
inline constexpr size_t kMaxSlots = size_t{1} << 31;

// Maps ids to slots and back, and owns their text. It can keep a payload of floats
// right beside each id, where reading both costs the cache misses of one.
//
// This is extendible hashing: the top bits of a hash choose a 32 KiB segment,
// a full segment splits in two, and sparse halves merge again. So no change rehashes
// more than one segment at a time, however large the index is.
//
// Const methods may run together.
class IdIndex {
 public:
  explicit IdIndex(size_t payload_floats = 0) : cells_(kKeyFloats + payload_floats) {}

  // Returns the number of slots, with the free ones.
  size_t size() const { return cells_.size(); }
  size_t free_slots() const { return free_slots_.size(); }
  bool IsFree(Slot slot) const {
    return !free_slots_.empty() && slot < is_free_.size() && is_free_[slot];
  }
  std::vector<bool> FreeMask() const;

  // These return the memory that the index takes, and about what one more id would.
  size_t bytes() const { return cells_.bytes() + segments_.bytes() + text_bytes_; }
  static size_t BytesOf(Id id, size_t payload_floats);

  // Returns the id's slot, or kNoSlot if it is absent.
  Slot Find(Id id) const;

  // These do a Find in two steps, so that a batch's cache misses can overlap. Guess replaces each
  // entry that is not a slot with a likely one, or with kNoSlot if the id is absent.
  void Guess(std::span<const Id> ids, std::span<Slot> slots) const;
  Slot Confirm(Slot guess, Id id) const {
    return guess == kNoSlot || (Holds(guess, id) && !IsFree(guess)) ? guess : Find(id);
  }

  // Returns the id's slot, and adds the id if it is absent. A new slot's payload is unset.
  Slot FindOrAdd(Id id);

  // Frees the id's slot and moves no other. Nothing happens if the id is absent.
  void Remove(Id id);

  struct Move {
    Slot from;
    Slot to;
  };

  // Frees a millisecond's worth of the memory that removed ids have left: the last ids move into
  // free slots, with their payloads, and size() falls. Whoever keeps data by slot must repeat the
  // moves in order.
  std::vector<Move> Compact();
  bool IsCompact() const { return free_slots_.empty() && free_texts_.empty(); }

  // Compacts as far as it can without moving an id, so the free slots below the last id remain.
  void Trim();
  bool IsTrim() const { return free_texts_.empty() && !EndsInFreeSlot(); }

  float* Payload(Slot slot) { return cells_[slot] + kKeyFloats; }
  const float* Payload(Slot slot) const { return cells_[slot] + kKeyFloats; }

  // Prefetches the slot's id and the start of its payload. Unless this is inlined first, GCC takes
  // it for a function without effect and drops it.
  [[gnu::always_inline]] void Prefetch(Slot slot, size_t payload_floats) const {
    const float* const cell = cells_[slot];
    const size_t last = kKeyFloats + payload_floats - 1;
    for (size_t i = 0; i < last; i += kCacheLine / sizeof(float)) __builtin_prefetch(cell + i);
    __builtin_prefetch(cell + last);
  }

  // Prefetches the place where a search for the id starts.
  [[gnu::always_inline]] void PrefetchEntry(Id id) const {
    if (directory_.empty()) return;
    const Tag tag = TagOf(id);
    __builtin_prefetch(&directory_[DirectoryIndex(tag)]->entries[tag % Segment::kEntries]);
  }

  // Returns the slot's id, whose text lives until it is removed, or until Compact or Trim.
  Id IdAt(Slot slot) const;

 private:
  static constexpr size_t kKeyFloats = sizeof(int64_t) / sizeof(float);

  // The top half of a hash. Most wrong entries fail on it, before their id is read.
  using Tag = uint32_t;

  struct Entry {
    Tag tag = 0;
    Slot slot = kNoSlot;
  };

  // A hash table with linear probing from the tag's low bits.
  struct Segment {
    static constexpr size_t kEntries = 4096;
    static constexpr size_t kFull = kEntries * 4 / 5;
    static constexpr size_t kSparse = kFull * 3 / 4;  // Halves with no more than this merge.

    size_t PlaceOf(Entry entry) const;
    void Add(Entry entry);
    void Remove(Entry entry);

    // Returns the bit in which its tags differ from those of its other half. The depth must be 1 or
    // more.
    Tag half_bit() const { return Tag{1} << (32 - depth); }

    int depth = 0;   // Its tags agree on this many top bits.
    Tag prefix = 0;  // Those bits, followed by zeros.
    uint32_t size = 0;
    std::array<Entry, kEntries> entries;
  };

  Tag TagOf(Id id) const { return id.Hash(seed_) >> 32; }
  size_t DirectoryIndex(Tag tag) const { return uint64_t{tag} >> (32 - depth_); }

  // Returns the first slot with this tag that `accept` takes, or kNoSlot.
  template <typename Accept>
  Slot Probe(Tag tag, Accept accept) const;

  int64_t KeyAt(Slot slot) const {
    int64_t key = 0;
    std::memcpy(&key, cells_[slot], sizeof(key));
    return key;
  }

  bool Holds(Slot slot, Id id) const {
    if (!texts_.empty() && is_text_[slot]) return id.is_text() && texts_[KeyAt(slot)] == id.text();
    return !id.is_text() && KeyAt(slot) == id.value();
  }

  void SetKey(Slot slot, int64_t key) { std::memcpy(cells_[slot], &key, sizeof(key)); }
  bool EndsInFreeSlot() const { return !free_slots_.empty() && free_slots_.top() == size() - 1; }

  Slot NewSlot();
  Slot TakeFreeSlot();
  void DropLastSlot();
  void MoveId(Move move);
  int64_t KeepText(std::string_view text);
  void CompactTexts();

  // Points the directory's entries for the segment's tags at it.
  void List(Segment* segment);
  void AddSegment(int depth, Tag prefix);
  void Split(Tag tag);
  bool Merge(Tag tag);

  uint64_t seed_ = SecretSeed();
  int depth_ = 0;
  std::vector<Segment*> directory_;  // 2^depth_ entries, once an id has arrived.
  Slab<Segment> segments_;

  // Each slot has a key, which is the integer or an index into texts_, and then the payload.
  Slab<float> cells_;
  std::vector<bool> is_text_;
  std::deque<std::string> texts_;
  size_t text_bytes_ = 0;

  std::priority_queue<Slot> free_slots_;
  std::vector<bool> is_free_;  // By slot, as far as any has been.
  std::priority_queue<uint32_t> free_texts_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_ID_INDEX_H_
