#include "service/dispatch/dispatcher.h"

#include <atomic>
#include <future>
#include <thread>

#include "factord/v1/model_service.pb.h"
#include "tests/support/catalogs.h"

namespace factord::service {
namespace {

// A call as a transport would hand it over.
struct TestCall {
  std::string json;
  size_t bytes = 0;
  std::atomic<bool> expired = false;
  std::atomic<int> checks = 0;
  std::promise<absl::Status> reply;
  std::future<absl::Status> status = reply.get_future();
};

class TestExchange final : public Exchange {
 public:
  explicit TestExchange(std::shared_ptr<TestCall> call) : call_(std::move(call)) {}

  bool may_run_inline() const override { return true; }
  size_t request_bytes() const override { return call_->bytes; }

  absl::Status CheckWanted() const override {
    absl::Status status = call_->expired ? DeadlineExceeded("too late") : absl::OkStatus();
    ++call_->checks;
    return status;
  }

  absl::Status Decode(Message& request) override { return proto::ParseJson(call_->json, request); }
  void Reply(const absl::Status& status, const Message&) override {
    call_->reply.set_value(status);
  }

 private:
  std::shared_ptr<TestCall> call_;
};

class DispatcherTest : public testing::Test {
 protected:
  DispatcherTest() {
    Must(server.catalog.Create("m", {}));
    dispatcher.Open();
  }

  ~DispatcherTest() override {
    dispatcher.Close();
    pools.Join();
  }

  std::shared_ptr<TestCall> Send(const std::string& rpc, size_t bytes = 0,
                                 const std::string& json = R"({"model": "m"})") {
    auto call = std::make_shared<TestCall>();
    call->json = json;
    call->bytes = bytes;
    const auto name = [](const Method& method) { return std::string(method.rpc->name()); };
    const Method& method = *std::ranges::find(Methods(), rpc, name);
    dispatcher.Dispatch(Must(dispatcher.Authorize(method, {}, [] { return "a test"; })),
                        std::make_unique<TestExchange>(call));
    return call;
  }

  void WhileComputeIsBusy(const std::function<void()>& test) {
    std::promise<void> release;
    pools.Post(Pool::kCompute, [released = release.get_future().share()] { released.wait(); });
    test();
    release.set_value();
  }

  engine::TestCatalog server{std::make_shared<kvstore::FaultyFileSystem>(),
                             {.durability = v1::DURABILITY_NONE}};
  Pools pools{1};
  kvstore::MemoryBudget models{size_t{8} << 30};
  RequestBudget budget{models, /*borrows=*/true};
  Metrics metrics{Methods()};
  Access access{AccessOptions()};
  Dispatcher dispatcher{server.catalog, server.jobs,       access, pools, budget,
                        metrics,        /*router=*/nullptr};
};

TEST_F(DispatcherTest, AFullQueueRefusesAtOnceAndLeavesTheOthersOpen) {
  std::vector<std::shared_ptr<TestCall>> calls;
  WhileComputeIsBusy([&] {
    while (calls.size() < Dispatcher::kMaxCalls) calls.push_back(Send("UpdateModel"));
    EXPECT_THAT(Send("UpdateModel")->status.get(), Fails(Code::kResourceExhausted, "overloaded"));
    Must(Send("GetModel")->status.get());
    calls.push_back(Send("Pull", Dispatcher::kMaxRequestBytes));
    EXPECT_THAT(Send("Pull", 1)->status.get(), Fails(Code::kResourceExhausted, "overloaded"));
  });
  for (const auto& call : calls) Must(call->status.get());
  Must(Send("UpdateModel")->status.get());
}

TEST_F(DispatcherTest, WorkersThatWaitTakeNoRoomFromWrites) {
  const auto set_workers = [&](int count) {
    const std::string json =
        fmt::format(R"({{"model": "m", "spec": {{"sync": {{"workers": {}}}}}}})", count);
    return Send("UpdateModel", 1, json)->status.get();
  };
  Must(set_workers(3));
  Must(Send("Pull")->status.get());  // A call leaves its queue only after its reply.
  const auto waiting =
      Send("Barrier", Dispatcher::kMaxRequestBytes, R"({"model": "m", "worker": 0})");
  Must(Send("Pull")->status.get());  // By now it has had its turn.
  EXPECT_THAT(Send("Barrier", 1, R"({"model": "m", "worker": 1})")->status.get(),
              Fails(Code::kResourceExhausted, "waiting for other workers"));
  EXPECT_TRUE(set_workers(1).ok());
  waiting->expired = true;
  server.catalog.Tick();
  EXPECT_THAT(waiting->status.get(), Fails(Code::kDeadlineExceeded, "too late"));
}

TEST_F(DispatcherTest, AWriteIsDroppedIfItsDeadlinePassesInEitherQueue) {
  std::shared_ptr<TestCall> call;
  WhileComputeIsBusy([&] {
    call = Send("UpdateModel");
    call->expired = true;
  });
  EXPECT_THAT(call->status.get(), Fails(Code::kDeadlineExceeded, "too late"));

  kvstore::Store& store = Must(server.catalog.Find("m"))->store();
  Must(store.Inspect({}, [&](const kvstore::Contents&) {
    call = Send("UpdateModel");
    while (call->checks == 0) std::this_thread::yield();
    call->expired = true;
    return absl::OkStatus();
  }));
  EXPECT_THAT(call->status.get(), Fails(Code::kDeadlineExceeded, "too late"));
  EXPECT_EQ(Must(store.Read()).version(), 1);
}

TEST_F(DispatcherTest, CallsThatWaitForOneModelHoldUpNoOtherAndCanExpire) {
  Must(server.catalog.Create("other", {}));
  std::vector<std::shared_ptr<TestCall>> saves;
  Must(Must(server.catalog.Find("m"))->store().Inspect({}, [&](const kvstore::Contents&) {
    for (int i = 0; i < 10; ++i) {
      saves.push_back(
          Send("SaveCheckpoint", 0, fmt::format(R"({{"model": "m", "name": "c{}"}})", i)));
      while (saves.back()->checks == 0) std::this_thread::yield();
    }
    saves.back()->expired = true;
    return Send("SaveCheckpoint", 0, R"({"model": "other", "name": "c"})")->status.get();
  }));
  EXPECT_THAT(saves.back()->status.get(), Fails(Code::kDeadlineExceeded, "too late"));
  saves.pop_back();
  for (const auto& save : saves) Must(save->status.get());
}

}  // namespace
}  // namespace factord::service
