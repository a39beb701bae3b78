#ifndef FACTORD_KVSTORE_TABLE_CHANGE_FEED_H_
#define FACTORD_KVSTORE_TABLE_CHANGE_FEED_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "kvstore/table/id_index.h"

namespace factord::kvstore {

// A log of recent writes that tells derived caches which rows of a table have changed since they
// last looked.
class ChangeFeed {
 public:
  // A position in one table's feed. The default position belongs to no feed.
  struct Position {
    uint64_t feed = 0;
    uint64_t changes = 0;
  };

  Position position() const { return now_; }

  void Add(Slot slot) {
    if (slots_.size() < kLength) slots_.emplace_back();
    slots_[now_.changes++ % kLength] = slot;
  }

  // Records removals. A removed row's slot no longer tells its id, so earlier positions become
  // invalid.
  void AddRemovals(size_t rows) {
    for (size_t i = 0; i < rows; ++i) Add(kNoSlot);
    if (rows > 0) oldest_ = now_.changes;
  }

  // Visits the slots written since then, some of which may no longer exist. A row that moves counts
  // as written. It returns false, and visits none, if the feed does not reach back that far.
  template <typename Visit>
  bool ForEachSince(Position then, const Visit& visit) const {
    if (then.feed != now_.feed || then.changes < oldest_) return false;
    if (now_.changes - then.changes > kLength) return false;
    for (uint64_t i = then.changes; i < now_.changes; ++i) visit(slots_[i % kLength]);
    return true;
  }

 private:
  static constexpr size_t kLength = size_t{1} << 16;

  static uint64_t NewFeed() {
    static std::atomic<uint64_t> feeds = 0;
    return ++feeds;
  }

  Position now_{NewFeed()};
  uint64_t oldest_ = 0;
  std::vector<Slot> slots_;  // A ring.
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_CHANGE_FEED_H_
