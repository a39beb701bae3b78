#include "service/base/request_budget.h"

#include <chrono>
#include <vector>

#include "service/base/connection_limit.h"
#include "tests/support/testing.h"

namespace factord::service {
namespace {

constexpr size_t kMebibyte = 1 << 20;

// A share of 200 MiB, of which large claims may take 175.
class RequestBudgetTest : public testing::Test {
 protected:
  kvstore::MemoryBudget models{1200 * kMebibyte};
  RequestBudget budget{models, /*borrows=*/false};
  Progress progress;
  Claim first{budget};
  Claim second{budget};
};

TEST_F(RequestBudgetTest, LargeClaimsLeaveRoomForSmallOnes) {
  Must(first.Resize(170 * kMebibyte));
  EXPECT_THAT(second.Resize(10 * kMebibyte), Fails(Code::kResourceExhausted, "overloaded"));
  Must(second.Resize(kMebibyte));
  first.Release();
  Must(second.Resize(10 * kMebibyte));
}

TEST_F(RequestBudgetTest, ALoneRequestMayExceedItUpToACeiling) {
  Must(first.ResizeForRequest(384 * kMebibyte));
  Must(second.Resize(kMebibyte));
  EXPECT_THAT(first.ResizeForRequest(385 * kMebibyte), Fails(Code::kResourceExhausted, "split it"));

  kvstore::MemoryCharge rows(models);
  rows.Set(models.limit());
  Must(first.ResizeForRequest(200 * kMebibyte));
  EXPECT_THAT(first.ResizeForRequest(201 * kMebibyte), Fails(Code::kResourceExhausted, "split it"));
}

TEST_F(RequestBudgetTest, OfTwoUploadsTheOneThatIsFurtherAlongWins) {
  Must(first.Resize(80 * kMebibyte));
  first.AwaitClient(progress);
  Must(second.Resize(100 * kMebibyte));
  EXPECT_TRUE(first.evicted());
  EXPECT_THAT(first.Resize(1), Fails(Code::kResourceExhausted, "overloaded"));
}

TEST_F(RequestBudgetTest, TheReplyToAWriteIsNeverRefused) {
  Must(first.Resize(170 * kMebibyte));
  EXPECT_FALSE(second.ResizeForReply(60 * kMebibyte, /*may_refuse=*/true).ok());
  Must(second.ResizeForReply(60 * kMebibyte, /*may_refuse=*/false));
}

TEST_F(RequestBudgetTest, ItBorrowsAThirdOfWhatTheModelsLeave) {
  const RequestBudget borrowing(models, /*borrows=*/true);
  kvstore::MemoryCharge rows(models);
  rows.Set(900 * kMebibyte);
  EXPECT_EQ(borrowing.limit(), 300 * kMebibyte);
}

TEST_F(RequestBudgetTest, StrangersConnectionsCloseFirstOnlyWhereTheyAreMany) {
  const ConnectionLimit limit(budget, {.max_connections = 4, .bytes_each = 1, .part = 1});
  const auto at = [](int second) {
    return Progress::Clock::time_point(std::chrono::seconds(second));
  };
  std::vector<ConnectionState> states = {{.busy = true, .trusted = true, .idle_since = at(0)},
                                         {.trusted = true, .idle_since = at(1)},
                                         {.trusted = true, .idle_since = at(2)},
                                         {.idle_since = at(3)}};
  EXPECT_THAT(limit.ChooseToClose(states, 1), testing::ElementsAre(1));
  states[2].trusted = false;
  EXPECT_THAT(limit.ChooseToClose(states, 1), testing::ElementsAre(2));
}

}  // namespace
}  // namespace factord::service
