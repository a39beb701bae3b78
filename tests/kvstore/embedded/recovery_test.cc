#include "kvstore/embedded/recovery.h"

#include <xxhash.h>

#include <cstring>
#include <semaphore>

#include "tests/support/stores.h"

namespace factord::kvstore {
namespace {

using testing::HasSubstr;

constexpr const char* kLog = "/m/2.log";

// Three writes, each synced before the next, and where their records begin and end.
class RecoveryTest : public testing::Test {
 protected:
  RecoveryTest() {
    for (int i = 0; i < 3; ++i) {
      Must(model.Write());
      ends.push_back(model.files->Get(kLog).size() - kEmptyRecord);
    }
    log = model.files->Get(kLog);
  }

  std::unique_ptr<FaultyFileSystem> With(const Path& path, const std::string& bytes) const {
    auto files = model.files->AfterKill();
    files->Put(path, bytes);
    return files;
  }

  static std::string Flipped(std::string bytes, size_t at) {
    bytes[at] ^= 1;
    return bytes;
  }

  static constexpr size_t kEmptyRecord = 32;
  TestStore model;
  std::vector<size_t> ends;
  std::string log;
};

TEST_F(RecoveryTest, ATornTailIsDroppedWithANoticeAndWritesGoOn) {
  for (size_t size = ends[1] + kEmptyRecord + 1; size < ends[2]; ++size) {
    TestStore after(With(kLog, log.substr(0, size)));
    ASSERT_EQ(after.Count(), 2);
    ASSERT_THAT(after.host.warnings(), HasSubstr("dropped the last"));
    Must(after.Write());
    ASSERT_EQ(TestStore(after.files->AfterPowerCut()).Count(), 3);
  }
}

TEST_F(RecoveryTest, AFlippedBitInAnyAcknowledgedWriteIsDamageAndNoTail) {
  for (size_t at = 0; at < ends[2]; ++at) {
    TestStore after(With(kLog, Flipped(log, at)));
    const auto damaged = Fails(Code::kDataLoss, "/m/2.log is damaged at byte");
    ASSERT_THAT(after.store->Read().status(), damaged) << at;
    ASSERT_THAT(after.Write().status(), damaged);
    Must(after.store->Close());
    ASSERT_EQ(after.files->Get(kLog), Flipped(log, at));
  }
}

TEST_F(RecoveryTest, DamageIsReportedWithItsOffsetAndWhatLiesBeyond) {
  const auto files = With(kLog, Flipped(log, ends[1] - 1));
  const ModelDirectory directory{*files, "/m"};
  const Recovery recovery = Must(Recover(directory, Must(directory.ReadManifest())));
  EXPECT_THAT(recovery.log_damage,
              Fails(Code::kDataLoss, fmt::format("at byte {}:", ends[0] + kEmptyRecord)));
  EXPECT_EQ(recovery.last_write.version(), 2);
  EXPECT_EQ(recovery.later_writes, 1);
}

TEST_F(RecoveryTest, AfterACleanStopEvenAShortenedLogIsDamage) {
  Must(model.store->Close());
  EXPECT_THAT(TestStore(With(kLog, log.substr(0, ends[1]))).store->Read().status(),
              Fails(Code::kDataLoss, "cut short"));
}

TEST_F(RecoveryTest, WhatAStartHasServedIsNeverATailAgain) {
  const TestStore served(model.files->AfterKill());
  served.files->Put(kLog, log.substr(0, ends[1]));
  EXPECT_THAT(TestStore(served.files->AfterKill()).store->Read().status(),
              Fails(Code::kDataLoss, "cut short"));
}

TEST_F(RecoveryTest, DamageToAWriteThatWasAcknowledgedUnderLoadIsNoTail) {
  std::counting_semaphore<> entered(0);
  std::counting_semaphore<> leave(0);
  model.files->set_hook([&](std::string_view call, const Path&) {
    if (call == "sync") {
      entered.release();
      leave.acquire();
    }
    return absl::OkStatus();
  });
  std::future<Result> fourth = model.Send();
  entered.acquire();
  std::future<Result> fifth = model.Send();  // It cannot say yet that the fourth is synced.
  leave.release();
  Must(fourth.get());
  const TestStore after(With(kLog, Flipped(model.files->Get(kLog), log.size() + kEmptyRecord)));
  leave.release();
  Must(fifth.get());
  model.files->set_hook(nullptr);
  EXPECT_THAT(after.store->Read().status(), Fails(Code::kDataLoss, "is damaged"));
}

TEST_F(RecoveryTest, ALostRecordBeforeAnUnsyncedOneThatSurvivedIsATail) {
  std::promise<void> release;
  model.files->set_hook([stall = release.get_future().share()](std::string_view call, const Path&) {
    if (call == "sync") stall.wait();
    return absl::OkStatus();
  });
  model.Send();
  const size_t fourth_end = model.files->Get(kLog).size();
  model.Send();
  std::string holed = model.files->Get(kLog);
  std::fill(&holed[log.size()], &holed[fourth_end], 0);
  const TestStore after(With(kLog, holed));
  release.set_value();
  EXPECT_EQ(after.Count(), 3);
  EXPECT_THAT(after.host.warnings(), HasSubstr("dropped the last"));
}

TEST_F(RecoveryTest, AnyMissingOrDamagedFileStopsTheModelUntilItIsReplaced) {
  const std::vector<std::string> names = Must(model.files->List("/m"));
  EXPECT_THAT(names, testing::ElementsAre("1.log", "2.log", "auto-1.ckpt", "manifest"));
  for (const std::string& name : names) {
    const Path path = Path("/m") / name;
    for (const bool remove : {false, true}) {
      auto files = With(path, Flipped(model.files->Get(path), 40));
      if (remove) Must(files->Remove(path));
      TestStore after(std::move(files));
      EXPECT_THAT(after.store->Read().status(), Fails(Code::kDataLoss, path));
      EXPECT_THAT(after.host.warnings(), HasSubstr(path));

      EXPECT_GT(Must(after.store->Replace({}, Counters(), {})), 4);
      Must(after.Write());
      EXPECT_EQ(TestStore(after.files->AfterPowerCut()).Count(), 1);
    }
  }
}

TEST_F(RecoveryTest, ANewerFormatIsRefusedUntouched) {
  std::string newer = log;
  newer[8] = kFormatVersion + 1;
  const uint64_t checksum = XXH3_64bits(newer.data(), 24);
  std::memcpy(&newer[24], &checksum, sizeof(checksum));
  const TestStore after(With(kLog, newer));
  const auto refused = Fails(Code::kFailedPrecondition, "has format version 3");
  EXPECT_THAT(after.store->Read().status(), refused);
  EXPECT_THAT(after.store->Replace({}, Counters(), {}).status(), refused);
  EXPECT_EQ(after.files->Get(kLog), newer);
}

TEST_F(RecoveryTest, FilesThatCannotBeReadAreNotTakenForDamaged) {
  auto files = model.files->AfterKill();
  files->set_hook([](std::string_view, const Path& path) {
    return path == kLog ? Internal("Permission denied") : absl::OkStatus();
  });
  const TestStore after(std::move(files));
  EXPECT_THAT(after.store->Replace({}, Counters(), {}).status(),
              Fails(Code::kFailedPrecondition, "Permission denied; mend that"));
  EXPECT_EQ(TestStore(after.files->AfterKill()).Count(), 3);
}

}  // namespace
}  // namespace factord::kvstore
