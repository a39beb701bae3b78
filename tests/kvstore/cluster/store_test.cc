// Drives two nodes on a real Valkey from many threads, above all for ThreadSanitizer. Failures of
// Valkey and of whole nodes are tested in tests/e2e.

#include "kvstore/cluster/store.h"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "kvstore/cluster/node.h"
#include "kvstore/file/checkpoint.h"
#include "tests/support/skip.h"
#include "tests/support/stores.h"
#include "tests/support/valkey_server.h"
#include "tests/support/wait.h"

namespace factord::kvstore {
namespace {

// Runs a step again and again on a thread of its own, until it is destroyed or the step fails.
class RepeatingThread {
 public:
  explicit RepeatingThread(std::function<void()> step)
      : thread_([this, step = std::move(step)](const std::stop_token& stop) {
          try {
            for (; !stop.stop_requested(); ++steps_) {
              step();
              std::this_thread::sleep_for(std::chrono::milliseconds(2));  // Leaves others the CPU.
            }
          } catch (const std::exception& error) {
            ADD_FAILURE() << error.what();
            failed_ = true;
          }
        }) {}

  // Waits until a whole step has run since this call.
  void AwaitStep() const {
    const int goal = steps_ + 2;
    WaitUntil("a thread has taken a step", [&] { return failed_ || steps_ >= goal; });
  }

 private:
  std::atomic<int> steps_ = 0;
  std::atomic<bool> failed_ = false;
  std::jthread thread_;
};

// One server's view of the model "m", with the background threads that a server runs.
struct TestNode {
  TestNode(const ValkeyServer& server, const std::string& address)
      : valkey(Must(Valkey::Connect(Must(ValkeyOptions::Parse(server.url()))))),
        node({.files = RealFileSystem(),
              .memory = memory,
              .run_write = RunAtOnce,
              .run_upkeep = host.run_upkeep(),
              .warn = host.warn()},
             *valkey, {.address = address, .lease = std::chrono::minutes(1)}, scratch.path(),
             [this](const std::string& /*name*/, const std::shared_ptr<Store>& model) {
               has_model = model != nullptr;
             }) {}

  Result Write(const RequestKey& key = {}, const Store::Prepare& prepare = Increment()) const {
    const auto result = std::make_shared<std::promise<Result>>();
    store->Write(key, prepare, [result](const Result& version) { result->set_value(version); });
    return result->get_future().get();
  }

  // Returns row 0 of table "a", and checks that table "b" is at the same version.
  float Count(uint64_t min_version = 0) const {
    Values a(1);
    Values b(1);
    Must(store->ReadRows({.min_version = min_version}, [&](const ReadView& view) {
      RETURN_IF_ERROR(view.ReadWeights("a", Ids({0}), a).status());
      return view.ReadWeights("b", Ids({0}), b).status();
    }));
    EXPECT_EQ(a, b);
    return a[0];
  }

  ScratchDirectory scratch;
  MemoryBudget memory{64 << 20};
  std::unique_ptr<Valkey> valkey;
  TestHost host;
  std::atomic<bool> has_model = false;
  cluster::Node node;
  const std::shared_ptr<cluster::ClusterStore> store = node.Open("m");

  // A server also lets these fail, and tries again.
  RepeatingThread follow{[this] { node.Follow().IgnoreError(); }};
  RepeatingThread survey{[this] { valkey->Survey().IgnoreError(); }};
  RepeatingThread maintain{[this] { node.Maintain(); }};
  RepeatingThread upkeep{[this] { host.RunUpkeep(); }};
};

// The model begins at version 1, so after n writes it has version n + 1 and counts n.
class ClusterStoreTest : public testing::Test {
 protected:
  void SetUp() override {
    server_ = ValkeyServer::Start();
    if (server_ == nullptr) SKIP_OUTSIDE_CI("valkey-server is not on the PATH");
    writer_ = std::make_unique<TestNode>(*server_, "writer:1");
    other_ = std::make_unique<TestNode>(*server_, "other:1");
    Must(writer().store->Create({}, Counters(), 1));
    WaitUntil("the other node has the model", [&] { return other().has_model.load(); });
  }

  TestNode& writer() { return *writer_; }
  TestNode& other() { return *other_; }

 private:
  std::unique_ptr<ValkeyServer> server_;
  std::unique_ptr<TestNode> writer_;
  std::unique_ptr<TestNode> other_;
};

TEST_F(ClusterStoreTest, ReadersOnBothNodesSeeOneVersionWhileThreadsWrite) {
  std::list<RepeatingThread> readers;
  for (const TestNode* node : {&writer(), &other(), &other()}) {
    readers.emplace_back([node, last = 0.0F]() mutable {
      const float count = node->Count();
      EXPECT_GE(count, std::exchange(last, count));
    });
  }
  const auto write = [&] {
    for (int i = 0; i < 20; ++i) {
      const uint64_t version = Must(writer().Write());
      EXPECT_GE(other().Count(version), version - 1);
    }
  };
  std::future<void> second = std::async(std::launch::async, write);
  write();
  second.get();

  EXPECT_EQ(writer().Count(), 40);
  EXPECT_EQ(other().Count(41), 40);
}

TEST_F(ClusterStoreTest, ACheckpointAndAScanEachHoldOneVersionWhileWritesGoOn) {
  const RepeatingThread writes([&] { Must(writer().Write()); });
  writes.AwaitStep();
  Must(other().store->follower().Refresh());

  std::future<void> scan = std::async(std::launch::async, [&] {
    Must(other().store->ReadRows({}, [](const ReadView& view) {
      ASSIGN_OR_RETURN(const Table* const table, view.BorrowTable("a"));
      Values row(1);
      table->ReadAt(table->index().Find(Id(0)), row);
      EXPECT_EQ(row[0], view.version() - 1);
      return absl::OkStatus();
    }));
  });
  const Draft draft = Must(other().store->Copy(other().scratch.path(), {}, {}));
  scan.get();

  const CheckpointReader checkpoint = Must(CheckpointReader::Open(draft.file()));
  const Contents contents = Must(checkpoint.Load());
  for (const char* table : {"a", "b"})
    EXPECT_EQ(Pull(contents, table, Ids({0}))[0], checkpoint.header().version() - 1);
}

TEST_F(ClusterStoreTest, EveryWayToReadLinksFindsOneVersionsWhileTheirPagesChange) {
  // At each version the user has other links, and often another number of pages.
  const auto links_at = [](uint64_t version) {
    std::vector<Link> links(std::array{40, 0, 600, 610, 150, 1200, 500}[version % 7]);
    auto target = static_cast<int64_t>(version);
    for (Link& link : links) link = {Id("user"), Id(target++), 1};
    return links;
  };
  const auto expect = [&](const PairTable& found, uint64_t version) {
    PairTable expected;
    expected.Write(links_at(version));
    EXPECT_TRUE(Listed(found) == Listed(expected)) << "version " << version;
  };
  const auto change = [&](const ReadView& view) {
    WriteBatch batch{.statistics = std::to_string(view.version() + 1),
                     .links = links_at(view.version())};
    for (Link& link : batch.links) link.removed = true;
    std::ranges::copy(links_at(view.version() + 1), std::back_inserter(batch.links));
    return batch;
  };
  for (int write = 0; write < 7; ++write) {
    const uint64_t version = Must(writer().Write({}, change));
    Must(other().store->ReadRows({.min_version = version}, [&](const ReadView& view) {
      ASSIGN_OR_RETURN(const PairTable* own, view.LinksOf(LinkSet::kHistory, {{Id("user")}}));
      expect(*own, version);
      EXPECT_EQ(view.sizes().history_pairs, own->size());
      const Id first(static_cast<int64_t>(version));
      ASSIGN_OR_RETURN(const PairTable* scanned, view.LinksOf(LinkSet::kHistory, {}, {&first, 1}));
      EXPECT_EQ(scanned->size(), own->size() > 0 ? 1 : 0);
      return absl::OkStatus();
    }));
  }

  const RepeatingThread writes([&] { Must(writer().Write({}, change)); });
  for (int round = 0; round < 5; ++round) {
    writes.AwaitStep();
    Must(writer().store->Inspect({.history = true}, [&](const Contents& contents) {
      expect(contents.links(), std::stoull(contents.statistics()));
      return absl::OkStatus();
    }));
    const Draft draft = Must(other().store->Copy(other().scratch.path(), {}, {}));
    const CheckpointReader checkpoint = Must(CheckpointReader::Open(draft.file()));
    expect(Must(checkpoint.Load()).links(), checkpoint.header().version());
  }
}

TEST_F(ClusterStoreTest, ReadersSeeAllOfAReplacementOrNoneOfIt) {
  Must(writer().Write());
  const auto read = [](const TestNode& node) { EXPECT_THAT(node.Count(2), testing::AnyOf(1, 50)); };
  const RepeatingThread near([&] { read(writer()); });
  const RepeatingThread far([&] { read(other()); });
  far.AwaitStep();

  Contents next = Counters();
  for (const char* table : {"a", "b"}) Assign(next, table, Ids({0}), {50});
  EXPECT_EQ(Must(writer().store->Replace({}, std::move(next), {})), 3);

  WaitUntil("the other node has followed", [&] { return other().Count() == 50; });
  writer().maintain.AwaitStep();
  writer().upkeep.AwaitStep();  // It removes the old rows while the readers go on.
  EXPECT_EQ(writer().Count(), 50);
}

TEST_F(ClusterStoreTest, AJobThatWasEndedCannotPublishAndOneThatPublishedSaysSo) {
  EXPECT_EQ(Must(other().store->EndJob("stalled")), 0);
  EXPECT_THAT(writer().store->Replace({.job = "stalled"}, Counters(), {}).status(),
              Fails(Code::kAborted, "given up"));
  EXPECT_EQ(Must(writer().store->Replace({.job = "quick"}, Counters(), {})), 2);
  EXPECT_EQ(Must(other().store->EndJob("quick")), 2);
}

TEST_F(ClusterStoreTest, ATableThatAReplacementKeepsHasTheWritesThatWereOnlyInTheStream) {
  Must(writer().Write());
  Contents next = Counters();
  Assign(next, "a", Ids({0}), {1});
  EXPECT_EQ(Must(writer().store->Replace({}, std::move(next), {.tables = {"b"}})), 3);
  EXPECT_EQ(other().Count(3), 1);
}

TEST_F(ClusterStoreTest, AWriteOfMoreCellsInOneShardThanLuaUnpacksIsAppliedWhole) {
  std::vector<Id> ids;
  for (int64_t id = 1; ids.size() < 9001; ++id) {
    if (cluster::Shard::Of(0, Id(id)).number == 0) ids.emplace_back(id);
  }
  const auto count_in_shard = [&] {
    cluster::Follower& follower = writer().store->follower();
    const cluster::Follower::Turn turn = follower.TakeTurn();
    Must(follower.ApplyOverlay());
    const uint64_t place = cluster::PartOf(follower.state(), "a").place();
    const std::string key = fmt::format("factord:default:{:016x}:0", place);
    return Must(other().valkey->Run({"HLEN", key})).number() - 2;  // Without its mark.
  };
  Must(writer().Write({}, [&](const ReadView& view) -> absl::StatusOr<WriteBatch> {
    WriteBatch batch;
    ASSIGN_OR_RETURN(batch.rows.emplace_back(), view.ReadRecords("a", ids));
    return batch;
  }));
  EXPECT_EQ(count_in_shard(), 9001);
  Must(writer().Write({}, [&](const ReadView& /*view*/) {
    return WriteBatch{.deletions = {{"a", ids}}};
  }));
  EXPECT_EQ(count_in_shard(), 0);
}

TEST_F(ClusterStoreTest, ANewWriterKnowsTheRequestsOfTheOldAndFencesIt) {
  const RepeatingThread near([&] { writer().Count(); });
  const RepeatingThread far([&] { other().Count(); });
  EXPECT_EQ(Must(writer().Write({"first", 1})), 2);
  EXPECT_THAT(other().Write().status(), Fails(Code::kUnavailable, "node writer:1 writes"));

  // The lease runs out in Valkey, while its holder still counts on it.
  Must(other().valkey->Run({"DEL", "factord:default:model:{m}:lease"}));
  EXPECT_EQ(Must(other().Write({"first", 1})), 2);
  EXPECT_EQ(writer().Write().status().code(), Code::kUnavailable);
  EXPECT_EQ(Must(other().Write({"second", 2})), 3);

  WaitUntil("the old writer knows the new",
            [&] { return writer().node.WriterOf("m") == "other:1"; });
  EXPECT_EQ(writer().Count(3), 2);
}

}  // namespace
}  // namespace factord::kvstore
