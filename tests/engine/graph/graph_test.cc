#include "tests/support/models.h"

namespace factord::engine {
namespace {

using testing::ElementsAre;

TEST(GraphTest, AFaultIsNamedWithItsNode) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"name": "out", "inputs": ["x", "loop"], "add": {}},
          {"name": "loop", "inputs": ["out"], "relu": {}})",
       R"(cycle through "out", "loop")"},
      {R"({"name": "out", "inputs": ["out"], "relu": {}})", R"(cycle through "out")"},
      {R"({"name": "out", "inputs": ["y"], "relu": {}})", R"(input of node "out" is "y")"},
      {R"({"name": "other", "inputs": ["x"], "relu": {}})", R"(output is "out", but no node)"},
      {R"({"name": "out", "inputs": ["x", "y"], "dot": {}}, {"name": "y", "input": {"width": 3}})",
       R"(node "out": its inputs have widths 2 and 3)"},
      {R"({"name": "out", "inputs": ["x"], "dot": {}})", "has 1 inputs, and its op takes 2"},
      {R"({"name": "out", "inputs": ["x"], "dense": {}})", "dense.units is 0"},
      {R"({"name": "out", "inputs": ["x"], "scale": {}})", "scale.factor must be set"},
      {R"({"name": "out", "inputs": ["x"], "concat": {}})", "takes 2 or more"},
      {R"({"name": "out", "inputs": ["x"]})", "it has no op"},
      {R"({"name": "x", "input": {"width": 2}})", R"(two nodes are named "x")"},
      {R"({"name": "out", "input": {"width": 2}})", R"(does not depend on node "x")"},
      {R"({"name": "out", "inputs": ["x"], "bias": {"table": "../t"}})", "its table is"},
      {R"({"name": "e", "embedding": {"ids": "x", "table": "t", "width": 2}},
          {"name": "out", "inputs": ["x", "e"], "add": {}})",
       "two of ids, bags and a matrix"},
      {R"({"name": "e", "embedding": {"ids": "i", "table": "out_bias", "width": 2}},
          {"name": "sum", "inputs": ["x", "e"], "add": {}},
          {"name": "out", "inputs": ["sum"], "dense": {"units": 3}})",
       "as dense 1 × 3, and another node as rows by id at width 2"},
      {R"({"name": "wide", "inputs": ["x"], "dense": {"units": 65536}},
          {"name": "out", "inputs": ["wide"], "dense": {"units": 65536}})",
       "the limit is 16777216"},
  };
  for (const auto& [nodes, message] : cases) {
    const auto graph = FromJson<v1::Graph>(
        R"({"output": "out", "nodes": [{"name": "x", "input": {"width": 2}}, )" + nodes + "]}");
    EXPECT_THAT(CompileGraph(graph).status(), Fails(Code::kInvalidArgument, message));
  }
}

v1::Plan PlanOf(const std::string& spec) {
  const auto learner = Must(TryToBind(spec));
  return DescribePlan(learner->graph(), Must(learner->FindGraph())->plan);
}

std::vector<std::string> Steps(const google::protobuf::RepeatedPtrField<v1::PlanStep>& steps) {
  std::vector<std::string> lines;
  for (const v1::PlanStep& step : steps) {
    const std::string from = step.op() == "copy" ? step.source_device() + ">" : "";
    lines.push_back(step.node() + " " + from + step.device());
  }
  return lines;
}

TEST(PlanTest, AValueIsCopiedOnceToEachDeviceAndAnUngroupedOpFollowsItsFirstInput) {
  const v1::Plan plan = PlanOf(R"({"placement": {"groups": {"far": {"devices": ["cpu:3"]}}},
      "graph": {"output": "out", "nodes": [
        {"name": "x", "input": {"width": 2}},
        {"name": "cut", "group": "far", "inputs": ["x"], "relu": {}},
        {"name": "out", "inputs": ["cut", "x"], "dot": {}}]}})");
  EXPECT_THAT(Steps(plan.replicas(0).forward()),
              ElementsAre("x cpu:0", "x cpu:0>cpu:3", "cut cpu:3", "out cpu:3"));
  EXPECT_THAT(Steps(plan.replicas(0).backward()),
              ElementsAre("out cpu:3", "cut cpu:3", "x cpu:3>cpu:0", "x cpu:0"));
}

TEST(PlanTest, EachReplicaHasItsOwnDevices) {
  const v1::Plan plan = PlanOf(R"({"kind": "KIND_NEURAL_MF", "placement": {"replicas": 2, "groups":
      {"embedding": {"devices": ["cpu"]}, "dense": {"devices": ["cpu:1", "cpu:2"]}}}})");
  ASSERT_EQ(plan.replicas_size(), 2);
  EXPECT_EQ(Steps(plan.replicas(0).forward()).back(), "score cpu:1");
  EXPECT_EQ(Steps(plan.replicas(1).forward()).back(), "score cpu:2");
  EXPECT_EQ(Steps(plan.replicas(1).forward()).front(), "user_weight cpu:0");
}

TEST(PlanTest, ABatchIsSplitAsMxnetDoesAndAReplicaMayGetNothing) {
  const auto sizes = [](size_t examples, const std::string& workloads) {
    const auto learner =
        Must(TryToBind(R"({"kind": "KIND_MF", "placement": {"workloads": )" + workloads + "}}"));
    std::vector<size_t> result;
    for (const Slice slice : SplitBatch(Must(learner->FindGraph())->plan, examples))
      result.push_back(slice.size);
    return result;
  };
  EXPECT_THAT(sizes(10, "[1, 1, 1, 1]"), ElementsAre(2, 2, 2, 4));
  EXPECT_THAT(sizes(7, "[1, 1]"), ElementsAre(4, 3));
  EXPECT_THAT(sizes(10, "[1, 2]"), ElementsAre(3, 7));
  EXPECT_THAT(sizes(6, "[1, 1, 1, 1]"), ElementsAre(2, 2, 2, 0));
  EXPECT_THAT(sizes(1, "[1, 1, 1]"), ElementsAre(0, 0, 1));
}

TEST(BindingTest, AFaultBetweenTheGraphAndTheRestOfTheSpecIsNamed) {
  const std::string spec =
      R"({"graph": {"output": "fc", "nodes": [{"name": "x", "group": "a", "input": {"width": 2}},
      {"name": "fc", "group": "b", "inputs": ["x"], "dense": {"units": 1}}]}, )";
  const auto bucket = [](const std::string& node) {
    return R"("buckets": {"k": {"output": "y", "nodes": [{"name": "x", "input": {"width": 3}},
        {"name": "y", "inputs": ["x"], )" +
           node + "}]}}";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("placement": {"groups": {"a": {"devices": ["cpu"]}}})",
       R"(group "b" has no device; map each of "a", "b")"},
      {R"("frozen": {"tables": ["fc"]})", R"(the graph has "fc_bias", "fc_weight")"},
      {R"("loss": "LOSS_SOFTMAX")", "one column for each class"},
      {bucket(R"("dense": {"units": 1})"), R"(bucket "k": it needs table "y_bias")"},
      {bucket(R"("dense": {"units": 1, "tables": "fc"})"),
       "as dense 1 × 3, and the default graph as dense 1 × 2"},
  };
  for (const auto& [rest, message] : cases) {
    EXPECT_THAT(TryToBind(spec + rest + "}").status(), Fails(Code::kInvalidArgument, message));
  }
}

TEST(PlanTest, WhatThePlacementMultipliesIsLimited) {
  EXPECT_THAT(
      TryToBind(R"({"kind": "KIND_NEURAL_MF", "factors": 1024, "placement": {"replicas": 64}})")
          .status(),
      Fails(Code::kInvalidArgument, "dense weights on their devices"));

  auto spec =
      FromJson<v1::ModelSpec>(R"({"graph": {"output": "sum", "nodes": [{"name": "sum", "add": {}},
      {"name": "x", "embedding": {"ids": "users", "table": "t", "width": 1000}},
      {"name": "y", "embedding": {"ids": "items", "table": "t", "width": 1000}}]}})");
  for (int i = 0; i < 20; ++i) {
    const std::string name = fmt::format("n{}", i);
    spec.mutable_graph()->mutable_nodes(0)->add_inputs(name);
    *spec.mutable_graph()->add_nodes() = FromJson<v1::Node>(fmt::format(
        R"({{"name": "{0}", "group": "{0}", "inputs": ["x", "y"], "dot": {{}}}})", name));
    (*spec.mutable_placement()->mutable_groups())[name].add_devices(fmt::format("cpu:{}", i + 1));
  }
  EXPECT_THAT(
      TestModel(proto::ToJson(spec)).TryToScore(Pairs({1}, std::vector<int64_t>(10'000))).status(),
      Fails(Code::kResourceExhausted, "this placement takes"));
}

TEST(PlanTest, AnErrorListsWhatExists) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"groups": {"dens": {"devices": ["cpu"]}}})", R"(the graph has "dense", "embedding")"},
      {R"({"groups": {"dense": {"devices": ["gpu:99"]}}})",
       R"(no device "gpu:99"; the server has)"},
      {R"({"replicas": 3, "groups": {"dense": {"devices": ["cpu", "cpu"]}}})", "2 devices for 3"},
      {R"({"replicas": 2, "per_replica": [{}]})", "per_replica has 1 entries for 2 replicas"},
      {R"({"per_replica": [{}, {"groups": {"x": "cpu"}}]})",
       R"(per_replica[1]: there is no group "x")"},
      {R"({"per_replica": [{}], "groups": {"dense": {"devices": ["cpu"]}}})", "give one"},
      {R"({"replicas": 2, "workloads": [1]})", "workloads has 1 entries"},
      {R"({"workloads": [1, 0]})", "workloads[1] is 0"},
      {R"({"groups": {"dense": {}}})", "0 devices"},
      {R"({"replicas": 0})", "replicas is 0"},
  };
  for (const auto& [placement, message] : cases) {
    EXPECT_THAT(TryToBind(R"({"kind": "KIND_MF", "placement": )" + placement + "}").status(),
                Fails(Code::kInvalidArgument, message));
  }
}

}  // namespace
}  // namespace factord::engine
