// What needs no server. The tests of tests/e2e/test_cluster*.py have real ones.

#include "kvstore/cluster/cache.h"
#include "kvstore/cluster/changes.h"
#include "kvstore/valkey/options.h"
#include "kvstore/valkey/server_info.h"
#include "kvstore/valkey/slot_map.h"
#include "tests/support/testing.h"

namespace factord::kvstore::cluster {
namespace {

using testing::ElementsAre;

TEST(SlotMapTest, SlotsAreThoseOfTheClusterSpecification) {
  EXPECT_EQ(SlotOfKey("123456789"), 0x31c3);
  EXPECT_EQ(SlotOfKey("a{123456789}b{c}"), 0x31c3);
  EXPECT_EQ(SlotOfKey("foo{{bar}}zap"), SlotOfKey("{bar"));
  EXPECT_NE(SlotOfKey("foo{}{bar}"), SlotOfKey("bar"));
}

TEST(SlotMapTest, ARedirectWithNoHostMeansItsSenders) {
  const auto read = [](std::string_view error) {
    const Redirect redirect = Redirect::Parse(error, "::1:7000").value_or(Redirect());
    return std::pair(redirect.address, redirect.lasting);
  };
  EXPECT_THAT(read("MOVED 3999 10.0.0.2:6381"), testing::Pair("10.0.0.2:6381", true));
  EXPECT_THAT(read("ASK 3999 :6381"), testing::Pair("::1:6381", false));
  EXPECT_THAT(read("ASK 3999 ::2:6381"), testing::Pair("::2:6381", false));
  EXPECT_THAT(read("TRYAGAIN later"), testing::Pair("", false));
}

TEST(ValkeyOptionsTest, AUrlHasAUserServersAndAName) {
  const ValkeyOptions options = Must(ValkeyOptions::Parse("redis://me@a,b:1,[::1]:2/shop"));
  EXPECT_THAT(options.seeds, ElementsAre("a:6379", "b:1", "::1:2"));
  EXPECT_EQ(options.user, "me");
  EXPECT_EQ(options.name, "shop");
  EXPECT_FALSE(options.tls);
  for (const char* url : {"valkeys://a", "rediss://a"})
    EXPECT_TRUE(Must(ValkeyOptions::Parse(url)).tls);
}

TEST(ServerInfoTest, AReplicaIsLiveIfItHasItsCopyAndHasAnsweredLately) {
  const ServerInfo info = ServerInfo::Parse(
      "# Replication\r\nrole:master\r\nconnected_slaves:4\r\n"
      "slave0:ip=10.0.0.2,port=6379,state=online,offset=70,lag=5\r\n"
      "slave1:ip=10.0.0.3,port=6379,state=online,offset=50,lag=6\r\n"      // Silent.
      "slave2:ip=10.0.0.4,port=6379,state=wait_bgsave,offset=0,lag=0\r\n"  // Still copying.
      "slave3:ip=10.0.0.5,port=0,state=online,offset=0,lag=0\r\n");        // A backup tool.
  EXPECT_TRUE(info.primary);
  EXPECT_EQ(info.replicas, 2);
  EXPECT_EQ(info.live_replicas, 1);
}

TEST(CellCacheTest, ItKeepsWhatIsReadAndGivesWayToOtherMemory) {
  MemoryBudget memory(100'000);
  MemoryBudget overlays(0);
  CellCache cache(memory, overlays);
  const auto put = [&](int id) {
    const std::string value(1000, 'x');
    cache.Put(1, {{Cell{Id(id), value}}});
  };
  const auto has = [&](uint64_t scope, Id id) {
    return cache.Find(scope, {&id, 1}, [](size_t, std::string_view) {}).empty();
  };
  for (int id = 0; id < 1000; ++id) {
    put(id);
    ASSERT_TRUE(has(1, Id(0)));
    ASSERT_LE(cache.use().bytes, memory.limit());
  }
  EXPECT_FALSE(has(1, Id(1)));
  EXPECT_TRUE(has(1, Id(999)));
  EXPECT_FALSE(has(2, Id(999)));

  MemoryCharge overlay(overlays);
  overlay.Set(memory.limit() / 2);
  cache.Trim();
  EXPECT_NEAR(cache.use().bytes, memory.limit() / 2.0, 2000);
  MemoryCharge other(memory);
  other.Set(memory.limit() + 1);
  cache.Trim();
  EXPECT_EQ(cache.use().bytes, 0);
}

TEST(ChangesTest, ACellThatGrowsDuringAScanIsChargedItsNewSize) {
  MemoryBudget memory(100'000);
  Changes changes(State(), Overlay(memory), {}, memory);
  for (const size_t size : {10, 5000, 5000}) {
    Entry entry;
    AddCell({Id("ann"), std::string(size, 'x')}, *entry.add_cells());
    changes.Add(entry);
  }
  EXPECT_NEAR(memory.used(), 5000, 200);
}

}  // namespace
}  // namespace factord::kvstore::cluster
