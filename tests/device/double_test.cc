// Tests of the CUDA back end that need the CUDA test double.

#include "tests/cuda_double/double.h"

#include <thread>
#include <utility>

#include "engine/device/device.h"
#include "engine/device/self_test.h"
#include "tests/device/devices.h"

namespace factord::engine {
namespace {

using cuda_double::controls;

constexpr const char* kOnTwoGpus =
    R"({"kind": "KIND_NEURAL_MF", "task": "TASK_RATE", "factors": 16, "placement":
    {"groups": {"embedding": {"devices": ["cpu", "gpu:1"]}, "dense": {"devices": ["gpu:0", "gpu:1"]}}}})";

class DoubleTest : public testing::Test {
 protected:
  ~DoubleTest() override {
    EXPECT_EQ(controls().live_objects, 0);
    controls() = {};
  }

  static absl::Status Step(TestModel& model, size_t examples) {
    return model.Train(RandomInputs(model.learner->graph(), examples, 1), Values(examples, 1))
        .status();
  }

  static Values Scores(const TestModel& model) {
    return model.Score(RandomInputs(model.learner->graph(), 4, 1));
  }
};

TEST_F(DoubleTest, TheHostCannotReadDeviceMemory) {
  const auto device = Must(Device::Open({.gpu = true}));
  const volatile float* const memory = device->Zeros(1, 1).data;
  EXPECT_DEATH(std::exit(static_cast<int>(*memory)), "");
}

TEST_F(DoubleTest, TheSteadyStateAllocatesNothing) {
  TestModel model(kOnTwoGpus);
  Must(Step(model, 8000));
  const size_t allocations = controls().allocations;
  for (const size_t examples : {8000, 1, 3000, 8000}) {
    Must(Step(model, examples));
    Scores(model);
  }
  EXPECT_EQ(controls().allocations, allocations);
}

TEST_F(DoubleTest, BothReplicasHaveWorkQueuedAtOnce) {
  TestModel model(kOnTwoGpus);
  controls().most_busy_streams = 0;
  Must(Step(model, 8));
  EXPECT_EQ(controls().most_busy_streams, 2);
}

TEST_F(DoubleTest, OutOfMemoryFailsTheRequestAndLeavesTheModelWhole) {
  controls().memory_bytes = 1 << 20;
  TestModel model(kOnTwoGpus);
  Must(Step(model, 8));
  const Values before = Scores(model);
  EXPECT_THAT(Step(model, 20'000), Fails(Code::kResourceExhausted, "cudaMalloc ran out of memory"));
  EXPECT_EQ(Scores(model), before);
  Must(Step(model, 8));
}

TEST_F(DoubleTest, AFailureOfAnyCallFailsTheStepAndTheNextOneWorks) {
  TestModel untouched(kOnTwoGpus);
  Must(Step(untouched, 4));
  const Values expected = Scores(untouched);
  int failures = 0;
  for (int call = 0;; ++call) {
    TestModel model(kOnTwoGpus);
    controls().calls_until_failure = call;
    const absl::Status status = Step(model, 4);
    if (std::exchange(controls().calls_until_failure, -1) >= 0) break;
    // Only an allocation, which is tried again with less, may fail unseen.
    if (!status.ok()) {
      ++failures;
      Must(Step(model, 4));
    }
    ASSERT_EQ(Scores(model), expected) << "call " << call;
    ASSERT_GE(failures + 4, call + 1);
  }
  EXPECT_GT(failures, 200);
}

TEST_F(DoubleTest, ThreadsScoreSideBySide) {
  const TestModel model(kOnTwoGpus);
  const Values expected = Scores(model);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_EQ(Scores(model), expected);
    });
  }
}

TEST_F(DoubleTest, TheSelfTestCatchesWrongProducts) {
  controls().broken = true;
  EXPECT_THAT(RunSelfTest({.gpu = true}), Fails(Code::kInternal, "and the CPU's is"));
}

TEST_F(DoubleTest, AMissingGpuIsAnErrorThatListsTheOthers) {
  EXPECT_THAT(FindDevice("gpu:2").status(), Fails(Code::kInvalidArgument, R"("gpu:0", "gpu:1")"));
}

// Runs before main, which asks for the devices.
[[gnu::constructor]] void LinkTheDouble() { UseGpuBackend(FactordGpuBackend2()); }

}  // namespace
}  // namespace factord::engine
