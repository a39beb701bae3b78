// What the signal `next` rests on: for each item, a bounded list of those that its users had soon
// after it or, for less, before it.

#ifndef FACTORD_ENGINE_KINDS_BLEND_TRANSITIONS_H_
#define FACTORD_ENGINE_KINDS_BLEND_TRANSITIONS_H_

#include <absl/status/status.h>

#include <span>
#include <vector>

#include "engine/data/events.h"
#include "engine/data/timeline.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Returns the items that a user's next event will be linked with, given the events before it.
std::vector<kvstore::Id> ItemsBefore(std::span<const Event> before);

// A model's transitions, with the changes that further events make. It borrows the view, and the
// text of all ids.
class Transitions {
 public:
  explicit Transitions(const kvstore::ReadView& view) : view_(view) {}

  // Reads these items' transitions. One call for many saves a cluster's round trips.
  absl::Status Load(std::span<const kvstore::Id> items);

  // Links an event with the same user's events `before` it.
  absl::Status Learn(std::span<const Event> before, const Event& event);

  // Returns the weight of one transition, or 0. The item must have been loaded.
  float Find(kvstore::Id item, kvstore::Id follower) const;

  // Calls visit(follower, weight) in no set order. The item must have been loaded.
  template <typename Visit>
  void ForEachFrom(kvstore::Id item, const Visit& visit) const {
    items_.at(item).ForEach(visit);
  }

  // Adds the changes to `batch`, which keeps their ids.
  void Write(kvstore::WriteBatch& batch) const;

 private:
  struct Item {
    template <typename Visit>
    void ForEach(const Visit& visit) const {
      for (const auto& [follower, change] : changes) {
        if (change.weight > 0) visit(follower, change.weight);
      }
      if (stored == nullptr) return;
      for (const auto& [slot, weight] : *stored) {
        const kvstore::Id follower = table->targets().IdAt(slot);
        if (changes.empty() || !changes.contains(follower)) visit(follower, weight);
      }
    }

    float StoredAt(kvstore::Slot follower) const;
    void Add(const Item& follower, float weight);
    void DropTheLightest();

    struct Change {
      float weight = 0;  // 0 is a removal.
      bool is_stored = false;
    };

    kvstore::Id id;
    const kvstore::PairTable* table = nullptr;
    kvstore::Slot slot_as_follower = kvstore::kNoSlot;  // In that table.
    const kvstore::PairTable::Edges* stored = nullptr;
    kvstore::IdMap<Change> changes;
    size_t size = 0;
  };

  const kvstore::ReadView& view_;
  kvstore::IdMap<Item> items_;
};

// Returns the transitions of a Fit's events before a time. `items` has the id of each item's place.
kvstore::PairTable CountTransitions(const Timeline& timeline, double end, size_t users,
                                    std::span<const kvstore::Id> items);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_TRANSITIONS_H_
