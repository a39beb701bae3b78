// The overlay and its digests, beside a plain model of the shards.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "kvstore/cluster/overlay.h"

namespace factord::kvstore::cluster {
namespace {

constexpr uint64_t kPlace = 7;

// What shards hold, in plain form.
struct Plain {
  void Apply(const Entry& entry) {
    std::set<size_t> touched;
    for (const auto& [id, value] : Unpack(entry.cells(0))) {
      cells[id.ToString()] = value;
      touched.insert(Shard::Of(kPlace, id).number);
    }
    for (const size_t number : touched) digests[number] ^= entry.state().stamp();
  }

  std::map<std::string, std::string> cells;
  std::vector<uint64_t> digests = std::vector<uint64_t>(kShards);
};

std::string NameOf(int number) { return (number % 2 == 0 ? "" : "user ") + std::to_string(number); }

SharedEntry RandomWrite(uint64_t version, std::mt19937_64& random) {
  auto entry = std::make_shared<Entry>();
  entry->mutable_state()->set_version(version);
  entry->mutable_state()->set_stamp(random());
  Cells& cells = *entry->add_cells();
  cells.set_place(kPlace);
  for (int number = 0; number < 200; ++number) {
    const std::string value = random() % 4 == 0 ? "" : std::to_string(random());
    if (random() % 10 == 0) AddCell({Id(NameOf(number)), value}, cells);
  }
  return entry;
}

TEST(OverlayTest, OverTheShardsOfAnyVersionSinceTheAppliedOneItGivesTheLast) {
  std::mt19937_64 random(1);
  MemoryBudget memory(0);
  Overlay overlay(memory);
  std::vector<Plain> at_version(1);
  for (uint64_t version = 1; version <= 120; ++version) {
    const SharedEntry entry = RandomWrite(version, random);
    at_version.push_back(at_version.back());
    at_version.back().Apply(*entry);
    overlay.Add(entry);
    if (random() % 5 == 0) overlay.DropThrough(version - std::min<uint64_t>(version, random() % 6));

    Plain shards = at_version[overlay.applied() + random() % (version - overlay.applied() + 1)];
    const Plain& earlier = at_version[overlay.applied() / 2];
    const Plain& applied = at_version[overlay.applied()];
    for (size_t number = 0; number < kShards; ++number) {
      ASSERT_TRUE(overlay.digests().Has({kPlace, number}, shards.digests[number]));
      ASSERT_EQ(overlay.digests().Has({kPlace, number}, earlier.digests[number]),
                earlier.digests[number] == applied.digests[number]);
    }
    for (const auto& [id, value] : at_version.back().cells)
      ASSERT_EQ(overlay.Find(kPlace, Id(id)).value_or(shards.cells[id]), value);

    const Overlay::Merged merged = overlay.Merge();
    for (const ShardUpdate& update : merged.updates) {
      uint64_t& digest = shards.digests[update.shard.number];
      ASSERT_THAT(update.digests, testing::Contains(digest));
      digest = update.digests.back();
      for (const auto& [id, value] : update.cells) shards.cells[id.ToString()] = value;
    }
    ASSERT_EQ(shards.cells, at_version.back().cells);
    ASSERT_EQ(shards.digests, at_version.back().digests);
  }
  overlay.DropThrough(120);
  EXPECT_EQ(memory.used(), 0);
}

}  // namespace
}  // namespace factord::kvstore::cluster
