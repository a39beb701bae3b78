// Runs the conformance suite on the machine's GPUs, and then times gpu:0 beside the CPU.

#include <algorithm>
#include <chrono>

#include "tests/device/devices.h"

namespace factord::engine {
namespace {

constexpr int kRounds = 5;
constexpr int kSteps = 10;  // In a round.
constexpr int64_t kIds = 100'000;
constexpr uint32_t kFeaturesPerRow = 32;

// Some versions of cuSPARSE outgrow a launch's grid. The double could not show that, and is too
// slow.
TEST(GpuTest, ASparseProductAtTheLimitsOfABatch) {
  constexpr size_t kColumns = 1024;
  for (const auto& [per_row, width] : {std::pair<size_t, size_t>(16, 1), {2, 16}}) {
    SparseRows rows{.width = kColumns, .weights = Values(kMaxExamples * per_row, 1)};
    for (size_t i = 0; i < rows.weights.size(); ++i) {
      rows.columns.push_back(i % kColumns);
      if ((i + 1) % per_row == 0) rows.offsets.push_back(i + 1);
    }
    const auto device = Must(Device::Open({.gpu = true}));
    const SparseMatrix sparse = device->Upload(rows);
    const Matrix gathered = device->Zeros(kMaxExamples, width);
    const Matrix scattered = device->Zeros(kColumns, width);
    device->AddProduct(sparse, device->Upload(Values(kColumns * width, 1), width),
                       Transpose::kNeither, gathered);
    device->AddProduct(sparse, gathered, Transpose::kLeft, scattered);
    Values sums(scattered.size());
    device->Download(scattered, sums);
    Must(device->Wait());
    const size_t expected = per_row * rows.weights.size() / kColumns;
    EXPECT_EQ(sums, Values(sums.size(), expected));
  }
}

Inputs Batch(const Graph& graph, size_t examples, uint64_t seed) {
  if (!graph.inputs.contains("features")) return RandomInputs(graph, examples, seed, kIds);
  std::mt19937_64 random(seed);
  Inputs::Ids ids(examples * kFeaturesPerRow);
  for (kvstore::Id& id : ids) id = kvstore::Id(static_cast<int64_t>(random() % kIds));
  Inputs inputs;
  Must(inputs.Add("features", Must(Bags::Make(ids, std::vector(examples, kFeaturesPerRow), {}))));
  return inputs;
}

struct Contender {
  Contender(const std::string& spec, const char* embedding, const char* dense)
      : name(fmt::format("embedding={} dense={}", embedding, dense)),
        model(fmt::format(
            R"({{{}, "keep_history": false, "optimizer": {{"learning_rate": 0.01, "sgd": {{}}}},
            "placement": {{"per_replica": [{{"groups": {{"embedding": "{}", "dense": "{}"}}}}]}}}})",
            spec, embedding, dense)) {}

  void Run(const std::vector<Inputs>& batches, const Values& labels) {
    const auto start = std::chrono::steady_clock::now();
    for (const Inputs& batch : batches) loss = Must(model.Train(batch, labels));
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  // The first round, which allocates, is left out.
  double MedianSeconds() {
    std::sort(seconds.begin() + 1, seconds.end());
    return seconds[1 + kRounds / 2];
  }

  std::string name;
  TestModel model;
  std::vector<double> seconds;
  double loss = 0;
};

// Times each placement. Returns false unless they all end with the same loss.
bool Time(const char* title, const std::string& spec, size_t examples) {
  std::array contenders = {Contender(spec, "cpu", "cpu"), Contender(spec, "cpu", "gpu:0"),
                           Contender(spec, "gpu:0", "gpu:0")};
  const Values labels = RandomValues(examples, 1);
  for (int round = 0; round <= kRounds; ++round) {
    std::vector<Inputs> batches(kSteps);
    for (int step = 0; step < kSteps; ++step) {
      batches[step] = Batch(contenders[0].model.learner->graph(), examples, round * kSteps + step);
    }
    for (size_t i = 0; i < contenders.size(); ++i)
      contenders[(i + round) % contenders.size()].Run(batches, labels);
  }
  bool agree = true;
  for (Contender& contender : contenders) {
    const bool same = std::abs(contender.loss - contenders[0].loss) <= 1e-3 * contenders[0].loss;
    agree = agree && same;
    fmt::print("{:16} {:6} {:28} {:10.0f} {:8.2f}{}\n", title, examples, contender.name,
               static_cast<double>(kSteps * examples) / contender.MedianSeconds(),
               contenders[0].MedianSeconds() / contender.MedianSeconds(),
               same ? "" : "  THE LOSS DIFFERS");
  }
  return agree;
}

int Check() {
  if (!ListGpus().ok()) {
    fmt::print(stderr, "gpu-check: there is no GPU: {}\n", MessageOf(ListGpus().status()));
    return 1;
  }
  if (RUN_ALL_TESTS() != 0) return 1;
  fmt::print("\nTraining on gpu:0, which is {}, beside one core:\n", ListGpus()->front().name);
  fmt::print("{:16} {:>6} {:28} {:>10} {:>8}\n", "MODEL", "BATCH", "PLACEMENT", "ROWS/S",
             "SPEED-UP");
  bool agree = true;
  for (const size_t examples : {256, 4096}) {
    agree = Time("neural_mf, 128",
                 R"("kind": "KIND_NEURAL_MF", "task": "TASK_RATE", "factors": 128)", examples) &&
            agree;
    agree = Time("fm, 16", R"("kind": "KIND_FM", "factors": 16)", examples) && agree;
  }
  return agree ? 0 : 1;
}

}  // namespace
}  // namespace factord::engine

int main(int argc, char** argv) try {
  factord::engine::UseGpuBackend(factord::engine::FactordGpuBackend2());
  testing::InitGoogleMock(&argc, argv);
  return factord::engine::Check();
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu-check: %s\n", error.what());
  return 1;
}
