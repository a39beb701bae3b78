#include "kvstore/valkey/replicated_slots.h"

#include <charconv>
#include <string_view>
#include <vector>

#include "status/errors.h"

namespace factord::kvstore {
namespace {

// This is a script so that even a full Valkey accepts it.
constexpr Script kAddRangesScript{
    "for _, range in ipairs(ARGV) do redis.call('SADD', KEYS[1], range) end"};

// Returns the slots as ranges, each spelled FIRST-LAST.
std::vector<std::string> RangesOf(const SlotSet& slots) {
  std::vector<std::string> ranges;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (!slots[slot]) continue;
    const size_t first = slot;
    while (slot + 1 < slots.size() && slots[slot + 1]) ++slot;
    ranges.push_back(fmt::format("{}-{}", first, slot));
  }
  return ranges;
}

// Adds a range's slots. A bound that cannot be read counts as the widest, which is the safe side.
void AddRange(std::string_view range, SlotSet& slots) {
  size_t first = 0;
  size_t last = slots.size() - 1;
  const char* const end = range.data() + range.size();
  const char* const dash = std::from_chars(range.data(), end, first).ptr;
  if (dash != end) std::from_chars(dash + 1, end, last);
  for (size_t slot = first; slot <= last && slot < slots.size(); ++slot) slots.set(slot);
}

}  // namespace

SlotSet ReplicatedSlots::Get() const {
  const std::lock_guard lock(mutex_);
  return slots_;
}

absl::Status ReplicatedSlots::Update(const SlotSet& with_replicas, Run run) {
  // Saving only what is new keeps a sighting from just before the key was deleted out of it.
  unsaved_ |= with_replicas & ~saved_;
  Publish();
  absl::Status status = SaveAndLoad(run);
  Publish();
  return status;
}

absl::Status ReplicatedSlots::SaveAndLoad(Run run) {
  if (unsaved_.any()) {
    RETURN_IF_ERROR(run(Command(kAddRangesScript, {key_}, RangesOf(unsaved_))).status());
  }
  ASSIGN_OR_RETURN(const Answer ranges, run({"SMEMBERS", key_}));
  saved_ = std::exchange(unsaved_, {});
  for (size_t i = 0; i < ranges.size(); ++i) AddRange(ranges[i].text(), saved_);
  return absl::OkStatus();
}

void ReplicatedSlots::Publish() {
  const std::lock_guard lock(mutex_);
  slots_ = saved_ | unsaved_;
}

}  // namespace factord::kvstore
