#include "kvstore/embedded/live_row_stream.h"

#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include "tests/support/stores.h"

namespace factord::kvstore {
namespace {

class RowStreamTest : public testing::Test {
 protected:
  static constexpr int64_t kRows = 13'000;

  RowStreamTest() {
    std::vector<int64_t> all(kRows);
    std::iota(all.begin(), all.end(), 0);
    Must(Write({.rows = {{"a", Ids(all), Floats(all.begin(), all.end())}}}));
  }

  Result Write(const WriteBatch& batch) {
    return model.Write({}, [&](const ReadView& /*view*/) { return batch; });
  }

  std::shared_ptr<RowStream> Open() const {
    return Must(model.store->Stream([](const ReadView&) { return std::vector<std::string>{"a"}; }));
  }

  // Overwrites, deletes and adds rows.
  void Churn() {
    std::vector<int64_t> written(500);
    std::vector<int64_t> deleted(500);
    for (int64_t& id : written) id = static_cast<int64_t>(random() % (kRows + 2000));
    for (int64_t& id : deleted) id = static_cast<int64_t>(random() % kRows);
    Must(Write(
        {.rows = {{"a", Ids(written), Floats(500, -1)}}, .deletions = {{"a", Ids(deleted)}}}));
  }

  // Expects each of the first rows once, as it was.
  static void Drain(RowStream& stream, const std::function<void()>& between) {
    std::vector<int> seen(kRows);
    const auto take = [&](const RowUpdate& rows) {
      for (size_t i = 0; i < rows.ids.size(); ++i) {
        ASSERT_EQ(rows.records[i], rows.ids[i].value());
        ++seen.at(rows.ids[i].value());
      }
    };
    while (Must(stream.Next(take))) between();
    EXPECT_EQ(std::ranges::count(seen, 1), kRows);
  }

  TestStore model{"NONE"};
  std::mt19937_64 random{1};
};

TEST_F(RowStreamTest, EachStreamHasEveryRowOnceAsItWas) {
  const auto first = Open();
  const auto stalled = Open();
  Drain(*first, [&] { Churn(); });
  Drain(*stalled, [] {});
}

TEST_F(RowStreamTest, WritesMayComeFromAnotherThread) {
  const auto stream = Open();
  const std::jthread writer([&] {
    for (int i = 0; i < 30; ++i) Churn();
  });
  Drain(*stream, [] { std::this_thread::yield(); });
}

TEST_F(RowStreamTest, AFullDiskFailsOnlyAStreamThatWritesOvertake) {
  model.files->set_capacity(0);
  Drain(*Open(), [] {});
  const auto stream = Open();
  Churn();
  EXPECT_THAT(stream->Next([](const RowUpdate&) {}).status(),
              Fails(Code::kResourceExhausted, "could not be set aside"));
}

TEST_F(RowStreamTest, ATableThatGainsStateKeepsItsRowsAndItsStreams) {
  Must(Write({.tables = {{"a", TableSpec(R"({"width": 1})")}}}));
  const auto stream = Open();
  Churn();
  const Values before = Pull(Must(model.store->Read()), "a", Ids({1, 2, 3, kRows - 1}));
  const WriteBatch adam{.tables = {{"a", TableSpec(R"({"width": 1, "optimizer": {"adam": {}}})")}}};
  {
    MemoryCharge others(model.memory);
    others.Set(model.memory.limit() - model.memory.used());
    EXPECT_THAT(Write(adam).status(), Fails(Code::kResourceExhausted, "copied to get state"));
  }
  Must(Write(adam));
  const RowUpdate rows =
      Must(Must(model.store->Read()).ReadRecords("a", Ids({1, 2, 3, kRows - 1})));
  EXPECT_EQ(Copy(rows.records),
            (Values{before[0], 0, 0, before[1], 0, 0, before[2], 0, 0, before[3], 0, 0}));
  Drain(*stream, [&] { Must(model.Write({}, Increment(static_cast<int64_t>(random() % kRows)))); });
}

TEST_F(RowStreamTest, ATableGainsStateAsideAndBothCopiesCountUntilItsStreamEnds) {
  Must(Write({.settings = "SYNC", .tables = {{"a", TableSpec(R"({"width": 1})")}}}));
  auto stream = Open();
  const size_t one_copy = model.memory.used();
  size_t while_logged = 0;
  model.files->set_hook([&](std::string_view call, const Path& path) {
    if (call == "write" && path.extension() == ".log") while_logged = model.memory.used();
    return absl::OkStatus();
  });
  Must(Write({.tables = {{"a", TableSpec(R"({"width": 1, "optimizer": {"adam": {}}})")}}}));
  model.files->set_hook({});
  EXPECT_GT(while_logged, 2 * one_copy);

  const size_t both_copies = model.memory.used();
  stream.reset();
  model.store->Tick(std::chrono::steady_clock::now());
  EXPECT_EQ(both_copies - model.memory.used(), one_copy);
}

TEST_F(RowStreamTest, DeletedRowsKeepTheirMemoryOnlyUntilTheStreamEnds) {
  std::vector<int64_t> all_but_last(kRows - 1);
  std::iota(all_but_last.begin(), all_but_last.end(), 0);
  auto stream = Open();
  Must(Write({.deletions = {{"a", Ids(all_but_last)}}}));
  Drain(*stream, [&] { model.store->Tick(std::chrono::steady_clock::now()); });
  EXPECT_GT(model.memory.used(), 150'000);
  stream.reset();
  model.store->Tick(std::chrono::steady_clock::now());
  EXPECT_LT(model.memory.used(), 40'000);
  EXPECT_EQ(model.Count(kRows - 1), kRows - 1);
}

TEST_F(RowStreamTest, AReplacedModelEndsItsStreams) {
  const auto stream = Open();
  Must(model.store->Replace({}, Counters(), {}));
  EXPECT_THAT(stream->Next([](const RowUpdate&) {}).status(), Fails(Code::kAborted, "replaced"));
}

}  // namespace
}  // namespace factord::kvstore
