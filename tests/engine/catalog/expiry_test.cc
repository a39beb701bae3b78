#include "engine/catalog/expiry.h"

#include <numeric>

#include "tests/support/catalogs.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;
using kvstore::Time;

class ExpiryTest : public testing::Test {
 protected:
  ExpiryTest() {
    Must(server->catalog.Create("m", {}));
    Write({.tables = {{"w", kvstore::TableSpec(R"({"width": 1, "expire_seconds": 10})")},
                      {"kept", kvstore::TableSpec(R"({"width": 1})")}}});
  }

  LiveModel& model() const { return *Must(server->catalog.Find("m")); }

  void Write(const kvstore::WriteBatch& batch) const {
    Must(server->Write("m", [&](const Learner&, const ReadView&) { return batch; }));
  }

  void WriteAt(Time time, const std::vector<int64_t>& ids, const std::string& table = "w") const {
    Write({.rows = {{table, Ids(ids), kvstore::Floats(ids.size(), 1)}}, .time = time});
  }

  uint64_t RowsAt(Time now, const std::string& table = "w") const {
    model().expiry().Tick(now);
    Must(server->Write("m", [](const Learner&, const ReadView&) { return kvstore::WriteBatch(); }));
    return Must(Must(model().store().Read()).FindTable(table))->rows();
  }

  void CutThePower() { server = std::make_unique<TestCatalog>(server->files->AfterPowerCut()); }

  std::unique_ptr<TestCatalog> server = std::make_unique<TestCatalog>();
};

TEST_F(ExpiryTest, ARowGoesOnceItHasBeenUnwrittenForLongerAndStaysGone) {
  WriteAt(100, {1, 2});
  WriteAt(100, {1}, "kept");
  WriteAt(105, {2});
  EXPECT_EQ(RowsAt(110), 2);
  CutThePower();
  EXPECT_EQ(RowsAt(111), 1);
  CutThePower();
  EXPECT_THAT(Pull(Must(model().store().Read()), "w", Ids({1, 2})), Near({0, 1}));
  EXPECT_EQ(RowsAt(116), 0);
  EXPECT_EQ(RowsAt(9999, "kept"), 1);
}

TEST_F(ExpiryTest, ASweepThatFindsNothingIsNoWrite) {
  WriteAt(100, {1});
  const uint64_t version = Must(model().store().Read()).version();
  model().expiry().Tick(105);
  EXPECT_EQ(Must(model().store().Read()).version(), version);
}

TEST_F(ExpiryTest, TheTimeOfOldRowsStartsWhenExpiryIsTurnedOn) {
  WriteAt(100, {1}, "kept");
  Write({.tables = {{"kept", kvstore::TableSpec(R"({"width": 1, "expire_seconds": 10})")}},
         .time = 500});
  EXPECT_EQ(RowsAt(510, "kept"), 1);
  EXPECT_EQ(RowsAt(511, "kept"), 0);
}

TEST_F(ExpiryTest, ManyRowsGoInSeveralShortWrites) {
  std::vector<int64_t> ids(20'000);
  std::iota(ids.begin(), ids.end(), 0);
  WriteAt(100, ids);
  EXPECT_THAT(RowsAt(200), testing::AllOf(testing::Gt(0), testing::Lt(20'000)));
  EXPECT_EQ(RowsAt(200), 0);
}

}  // namespace
}  // namespace factord::engine
