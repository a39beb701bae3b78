// Writes during a Fit, and the refits that a model begins by itself.

#include "engine/fit/backlog.h"

#include <thread>

#include "engine/admin/forget.h"
#include "engine/data/item_details.h"
#include "engine/kinds/dot_product/tables.h"
#include "engine/model/items.h"
#include "engine/model/settings.h"
#include "tests/support/fits.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;
using kvstore::WriteBatch;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class BacklogTest : public PairModelTest {
 protected:
  BacklogTest() : PairModelTest({.max_memory = 50'000'000}) {
    Must(Run(Task(R"({"factors": 8})", Clubs())));
  }

  absl::Status RunAround(FitTask task, const std::function<void()>& writes) {
    bool done = false;
    return Run(std::move(task), [&] {
      if (!std::exchange(done, true)) writes();
    });
  }

  void Withdraw(const char* item) {
    const auto request = FromJson<v1::UpdateItemsRequest>(
        fmt::format(R"({{"items": [{{"id": "{}", "available": false}}]}})", item));
    const auto prepare = [&](const Learner& learner, const ReadView& view) {
      return PrepareUpdateItems(learner, view, request.items());
    };
    Must(server.Write("m", prepare, {}, {.item_changes = &request.items()}));
  }

  void ForgetUser(int64_t user) {
    Must(Forget(catalog, "m", Must(Erasure::Make(Ids({user}), {}))));
  }

  void MakeRefitDue(int64_t pairs = 100) {
    Events events;
    for (int64_t n = 0; n < pairs; ++n) events.push_back(Event(next_user++, n % 40));
    Must(Train(events));
  }

  FitTask Automatic() {
    FitTask task = Task("{}", {});
    task.occasion = Occasion::kRefit;
    return task;
  }

  // Lets the time pass, and returns the refits so far once they have ended.
  std::vector<v1::Job> RefitsAfter(std::chrono::seconds pause) {
    server.jobs.Tick(Refits::Clock::now() + (ahead += pause));
    while (!server.jobs.List().empty() &&
           server.jobs.List().back().state() <= v1::JOB_STATE_RUNNING)
      std::this_thread::yield();
    return server.jobs.List();
  }

  int64_t next_user = 1000;
  std::chrono::seconds ahead{0};
};

TEST_F(BacklogTest, EventsDeletesAndItemsCarryOverAndOutlastAPowerCut) {
  Withdraw("1");
  Must(RunAround(Task(R"({"factors": 6})", {}), [&] {
    Must(Train({Event(99, 2), Event(99, 6), Event(0, 0, 2)}));
    Withdraw("10");
    Must(Write([](const Learner&, const ReadView&) {
      return WriteBatch{.deletions = {{kItemWeight, Ids({14})}}};
    }));
    ForgetUser(7);
    EXPECT_THAT(Assign(kItemBias, 1, {1}), Fails(Code::kAborted, "being fitted"));
  }));
  EXPECT_EQ(Row(kUserWeight, 99).size(), 6);
  EXPECT_THAT(Best(99, 6), testing::UnorderedElementsAre(18, 22, 26, 30, 34, 38));
  EXPECT_THAT(Best(99, 40), Not(Contains(1)));
  EXPECT_THAT(History(), testing::AllOf(Contains("0>0=3"), Contains("99>6=1"),
                                        Not(Contains(StartsWith("7>")))));
  EXPECT_FALSE(ScoresOf(7, {0}).known[0]);
  EXPECT_EQ(Described().refits().new_pairs(), 2);

  const TestCatalog restarted(server.files->AfterPowerCut());
  v1::Model recovered = Must(Describe(restarted.catalog, *Must(restarted.catalog.Find("m"))));
  recovered.set_memory_bytes(Described().memory_bytes());
  EXPECT_EQ(recovered.DebugString(), Described().DebugString());
}

TEST_F(BacklogTest, AChangeOfStockLeavesTheOtherDetailsThatTheFitBrings) {
  FitTask task = Task("{}", {});
  Must(task.AddDetails(
      FromJson<v1::UpdateItemsRequest>(R"({"items": [{"id": "10", "title": "Tent"}]})").items()));
  Must(RunAround(std::move(task), [&] { Withdraw("10"); }));
  const kvstore::BlobTable all = Must(DetailsOf(model()));
  const v1::Item details = ParseDetails(all.Find(kvstore::Id(int64_t{10})));
  EXPECT_EQ(details.title(), "Tent");
  EXPECT_TRUE(details.has_available() && !details.available());
}

TEST_F(BacklogTest, NoEventIsLostOrCountedTwiceHoweverItMeetsAFit) {
  std::atomic<int> sent = 0;
  {
    const std::jthread sender([&](const std::stop_token& enough) {
      for (; !enough.stop_requested(); ++sent) Must(Train({Event(99, 1)}));
    });
    for (int fit = 0; fit < 10; ++fit) Must(Run(Task(R"({"epochs": 1})", {})));
  }
  EXPECT_THAT(History(), Contains(fmt::format("99>1={}", sent.load())));
}

TEST_F(BacklogTest, EventsCarryOverIntoAnotherSolver) {
  const auto forced = [&](const char* patch) {
    FitTask task = Task(patch, {});
    task.force = true;
    return task;
  };
  Must(RunAround(forced(R"({"kind": "KIND_MF", "task": "TASK_RATE", "solver": "SOLVER_GRADIENT",
                            "epochs": 1})"),
                 [&] { Must(Train({Event(99, 2, 5)})); }));
  EXPECT_TRUE(ScoresOf(99, {2}).known[0]);
}

TEST_F(BacklogTest, WhatWaitsForAFitCountsTowardsTheMemoryLimit) {
  Must(RunAround(Task("{}", {}), [&] {
    const size_t before = catalog.memory().used();
    Must(Train(Events(10'000, Event(0, 0))));
    EXPECT_GT(catalog.memory().used() - before, 10'000 * (2 * sizeof(kvstore::Id) + sizeof(float)));
  }));
}

TEST_F(BacklogTest, ARefitGivesUpBeforeItsMemoryWouldRefuseAnEvent) {
  MakeRefitDue();
  kvstore::MemoryCharge others(catalog.memory());
  const absl::Status refit = RunAround(Automatic(), [&] {
    others.Set(catalog.memory().limit() - catalog.memory().used() - 1'000'000);
  });
  EXPECT_THAT(refit, Fails(Code::kResourceExhausted, "leaves a sixteenth"));
}

TEST_F(BacklogTest, AForgetReachesTheRowsOfAFitThatIsStillQueued) {
  FitTask task = Task("{}", {Event(98, 1), Event(99, 1)});
  task.WatchModel(catalog);
  ForgetUser(99);
  Must(Train({Event(99, 2)}));
  Must(Run(std::move(task)));
  EXPECT_THAT(History(),
              testing::AllOf(Contains("98>1=1"), Contains("99>2=1"), Not(Contains("99>1=1"))));
}

TEST_F(BacklogTest, AForgetReachesAQueuedFitOfNamedRowsToo) {
  FitTask task = Task(R"({"epochs": 1, "graph": {"output": "sum", "nodes": [
      {"name": "x", "input": {"width": 1}},
      {"name": "user", "embedding": {"ids": "users", "table": "taste", "width": 1}},
      {"name": "sum", "inputs": ["x", "user"], "add": {}}]}})",
                      {});
  Inputs rows;
  rows.Set(kUsers, Ids({98, 99}));
  for (const char* name : {"x", kLabels}) rows.Set(name, rows.Keep({1, 2}));
  Must(task.Add(rows));
  task.force = true;
  task.WatchModel(catalog);
  ForgetUser(99);
  Must(Run(std::move(task)));
  EXPECT_EQ(Described().tables(0).rows(), 1);
}

TEST_F(BacklogTest, ARefitFailsIfThereIsNoRoomForItsBacklog) {
  MakeRefitDue();
  kvstore::MemoryCharge others(catalog.memory());
  const absl::Status refit = RunAround(Automatic(), [&] {
    others.Set(catalog.memory().limit() - catalog.memory().used());
    Must(Train({Event(0, 0)}));
  });
  EXPECT_THAT(refit, Fails(Code::kResourceExhausted, "--max-memory"));
}

TEST_F(BacklogTest, AModelRefitsItselfOnceItsHistoryHasGrownByTheShare) {
  Must(Write([](const Learner& learner, const ReadView& view) {
    return PrepareUpdateModel(learner, view, FromJson<v1::ModelSpec>(R"({"refit_growth": 0.5})"));
  }));
  MakeRefitDue(209);
  EXPECT_TRUE(RefitsAfter(std::chrono::seconds(1)).empty());
  MakeRefitDue(1);
  const std::vector<v1::Job> jobs = RefitsAfter(std::chrono::seconds(1));
  ASSERT_EQ(jobs.size(), 1);
  EXPECT_TRUE(jobs[0].automatic());
  EXPECT_EQ(jobs[0].progress().rows(), 630);
  EXPECT_EQ(Described().refits().due_at(), 315);
  EXPECT_EQ(RefitsAfter(std::chrono::seconds(100)).size(), 1);
}

TEST_F(BacklogTest, ARefitWithoutRoomIsSkippedReportedAndTriedAgainLater) {
  MakeRefitDue();
  kvstore::MemoryCharge others(catalog.memory());
  others.Set(catalog.memory().limit() - catalog.memory().used() - 1000);
  const v1::Job job = RefitsAfter(std::chrono::seconds(1)).at(0);
  EXPECT_THAT(job.error(), HasSubstr("--max-memory"));
  EXPECT_EQ(job.progress().rows(), 0);
  EXPECT_EQ(Described().refits().skipped(), 1);
  EXPECT_THAT(Described().refits().notice(), HasSubstr("--max-memory"));
  EXPECT_THAT(server.host.warnings(), HasSubstr("skips a refit"));

  others.Set(0);
  EXPECT_EQ(RefitsAfter(std::chrono::seconds(1)).size(), 1);
  EXPECT_EQ(RefitsAfter(Refits::kPause).at(1).state(), v1::JOB_STATE_SUCCEEDED);
  EXPECT_EQ(Described().refits().notice(), "");
}

TEST_F(BacklogTest, ARefitGivesWayToAnAssignButNotToTheUsersOwnTables) {
  Must(Write([](const Learner&, const ReadView&) {
    return WriteBatch{.tables = {{"own", kvstore::TableSpec(R"({"width": 1})")}}};
  }));
  MakeRefitDue();
  Must(RunAround(Automatic(), [&] { Must(Assign("own", 1, {42})); }));
  EXPECT_EQ(Row("own", 1), Values{42});

  MakeRefitDue(200);
  EXPECT_THAT(RunAround(Automatic(), [&] { Must(Assign(kItemBias, 1, {42})); }),
              Fails(Code::kCancelled, ""));
  EXPECT_TRUE(RefitsAfter(Refits::kPause).empty());
  EXPECT_EQ(Row(kItemBias, 1), Values{42});
}

}  // namespace
}  // namespace factord::engine
