// Models without a server, for tests.

#ifndef FACTORD_TESTS_SUPPORT_MODELS_H_
#define FACTORD_TESTS_SUPPORT_MODELS_H_

#include <random>
#include <string>
#include <vector>

#include "engine/exec/score.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "engine/learner/learner.h"
#include "tests/support/contents.h"

namespace factord::engine {

inline absl::StatusOr<std::shared_ptr<const Learner>> TryToBind(const std::string& spec) {
  ASSIGN_OR_RETURN(const v1::ModelSpec resolved, ResolveSpec(FromJson<v1::ModelSpec>(spec)));
  return Bind(resolved);
}

inline Inputs Pairs(const std::vector<int64_t>& users, const std::vector<int64_t>& items) {
  Inputs inputs;
  Must(inputs.Add(kUsers, Ids(users)));
  Must(inputs.Add(kItems, Ids(items)));
  return inputs;
}

// All that the graph takes but labels, with ids below `ids`. Bags hold up to three, and repeat
// some.
inline Inputs RandomInputs(const Graph& graph, size_t examples, uint64_t seed, int64_t ids = 7) {
  std::mt19937_64 random(seed);
  Inputs inputs;
  for (const auto& [name, type] : graph.inputs) {
    if (type.form == InputForm::kMatrix) {
      Must(inputs.Add(name, inputs.Keep(RandomValues(examples * type.width, random()))));
      continue;
    }
    std::vector<uint32_t> sizes(examples, 1);
    Inputs::Ids list;
    for (uint32_t& size : sizes) {
      if (type.form == InputForm::kBags) size = random() % 4;
      for (uint32_t i = 0; i < size; ++i) list.emplace_back(static_cast<int64_t>(random() % ids));
    }
    const Values weights = RandomValues(list.size(), random());
    Must(type.form == InputForm::kIds ? inputs.Add(name, list)
                                      : inputs.Add(name, Must(Bags::Make(list, sizes, weights))));
  }
  return inputs;
}

// With labels of 0 and 1, which every loss takes.
inline Inputs RandomBatch(const Graph& graph, size_t examples, uint64_t seed) {
  Inputs inputs = RandomInputs(graph, examples, seed);
  Values labels = RandomValues(examples * graph.label_width(), seed);
  for (float& label : labels) label = label > 0 ? 1 : 0;
  Must(inputs.Add(kLabels, inputs.Keep(labels)));
  return inputs;
}

// A learner and its contents.
struct TestModel {
  explicit TestModel(const std::string& spec) : learner(Must(TryToBind(spec))) {
    Must(contents.Apply(Must(learner->FirstWrite())));
  }

  // Returns the loss.
  absl::StatusOr<double> Train(Inputs inputs, const Values& labels) {
    RETURN_IF_ERROR(inputs.Add(kLabels, labels));
    ASSIGN_OR_RETURN(const Learned learned, learner->Train(kvstore::ReadView(contents), inputs));
    RETURN_IF_ERROR(contents.Apply(learned.batch));
    return learned.loss;
  }

  absl::StatusOr<Scores> TryToScore(const Inputs& inputs) const {
    return learner->Score(kvstore::ReadView(contents), inputs);
  }

  Values Score(const Inputs& inputs) const { return Copy(Must(TryToScore(inputs)).values); }

  std::shared_ptr<const Learner> learner;
  kvstore::Contents contents;
};

}  // namespace factord::engine

#endif  // FACTORD_TESTS_SUPPORT_MODELS_H_
