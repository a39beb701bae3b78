#include "kvstore/table/id_index.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>
#include <set>
#include <string>

#include "tests/support/testing.h"

namespace factord::kvstore {
namespace {

TEST(IdIndexTest, AMillionIdsKeepTheirSlotsAndPayloadsWhileItGrows) {
  constexpr int64_t kCount = 1'000'000;
  IdIndex index(/*payload_floats=*/3);
  index.FindOrAdd(Id(0));
  const float* const first_payload = index.Payload(0);
  for (int64_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(index.FindOrAdd(Id(i << 32)), i);
    index.Payload(i)[2] = static_cast<float>(i);
  }
  EXPECT_EQ(index.Payload(0), first_payload);

  // So many ids share some tags, which only the ids themselves can tell apart.
  std::vector<Id> ids(2 * kCount);
  for (int64_t i = 0; i < 2 * kCount; ++i) ids[i] = Id(i << 32);
  std::vector<Slot> slots(ids.size(), kNoSlot);
  index.Guess(ids, slots);
  for (int64_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(index.Confirm(slots[i], ids[i]), i);
    ASSERT_EQ(index.Payload(i)[2], i);
    ASSERT_EQ(index.Confirm(slots[kCount + i], ids[kCount + i]), kNoSlot);
  }
}

TEST(IdIndexTest, AWrongGuessIsPutRight) {
  IdIndex index;
  for (const Id id : {Id(5), Id("x"), Id(0)}) index.FindOrAdd(id);
  // The key of "x" is 0, its place among the texts.
  const std::vector<Id> ids = {Id(0), Id("x"), Id(5), Id(6)};
  std::vector<Slot> slots = {1, 2, 99, 0};
  index.Guess(ids, slots);
  for (size_t i = 0; i < ids.size(); ++i) slots[i] = index.Confirm(slots[i], ids[i]);
  EXPECT_THAT(slots, testing::ElementsAre(2, 1, 0, kNoSlot));
}

TEST(IdIndexTest, RemovedIdsAreGoneAndTheOthersStay) {
  constexpr int64_t kCount = 50'000;
  IdIndex index;
  for (int64_t i = 0; i < kCount; ++i) index.FindOrAdd(Id(i));
  for (int64_t i = 0; i < kCount; i += 3) index.Remove(Id(i));
  for (int64_t i = 0; i < kCount; ++i) {
    const Slot expected = i % 3 == 0 ? kNoSlot : static_cast<Slot>(i);
    ASSERT_EQ(index.Find(Id(i)), expected);
    ASSERT_EQ(index.Confirm(i, Id(i)), expected);  // A free slot still holds its old id.
  }
}

TEST(IdIndexTest, IdsThatComeAndGoTakeNoMoreMemory) {
  IdIndex index(4);
  const auto churn = [&](int first) {
    for (int i = first; i < first + 1000; ++i) index.FindOrAdd(Id("id" + std::to_string(i)));
    EXPECT_EQ(index.IdAt(index.Find(Id("id" + std::to_string(first)))).text(),
              "id" + std::to_string(first));
    for (Slot slot = 0; slot < 1000; ++slot) index.Remove(index.IdAt(slot));
    return index.bytes();
  };
  const size_t bytes = churn(0);
  for (int first = 1000; first < 20'000; first += 1000) ASSERT_EQ(churn(first), bytes);
  EXPECT_EQ(index.size(), 1000);
}

TEST(IdIndexTest, CompactionKeepsEveryIdWithItsPayloadAndFreesTheRest) {
  const auto name = [](int n) { return (n % 2 == 0 ? "id" : "") + std::to_string(n); };
  std::mt19937 random(1);
  IdIndex index(/*payload_floats=*/64);
  std::set<int> present;
  for (const int percent_removed : {50, 99, 10, 100}) {
    for (int i = 0; i < 40'000; ++i) {
      const int n = static_cast<int>(random() % 100'000);
      index.Payload(index.FindOrAdd(Id(name(n))))[63] = static_cast<float>(n);
      present.insert(n);
    }
    std::erase_if(present, [&](int n) {
      if (static_cast<int>(random() % 100) >= percent_removed) return false;
      index.Remove(Id(name(n)));
      return true;
    });
    while (!index.IsCompact()) index.Compact();
    ASSERT_EQ(index.size(), present.size());
    for (const int n : present) ASSERT_EQ(index.Payload(index.Find(Id(name(n))))[63], n);
  }
  EXPECT_LT(index.bytes(), 40'000);  // One segment.
}

RC_GTEST_PROP(IdIndexTest, NumbersAnyMixOfIdsLikeAMap, (const std::vector<int8_t>& numbers)) {
  IdIndex index;
  std::map<std::string, Slot> expected;
  for (const int8_t number : numbers) {
    const std::string text = (number % 2 == 0 ? "0" : "") + std::to_string(number / 4);
    const Slot slot = expected.emplace(text, expected.size()).first->second;
    RC_ASSERT(index.FindOrAdd(Id(text)) == slot);
  }
  RC_ASSERT(index.size() == expected.size());
  for (const auto& entry : expected) RC_ASSERT(index.IdAt(entry.second).ToString() == entry.first);
}

}  // namespace
}  // namespace factord::kvstore
