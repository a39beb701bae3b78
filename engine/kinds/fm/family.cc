#include "engine/kinds/fm/family.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/gradient/learner.h"
#include "engine/kinds/gradient_family.h"
#include "engine/kinds/graph_builder.h"

namespace factord::engine {
namespace {

// Its tables: each feature's factors and linear weight, and the constant.
constexpr const char* kFmFactors = "v";
constexpr const char* kFmLinear = "w";
constexpr const char* kFmConstant = "w0";

class FmLearner final : public GradientLearner {
 public:
  using GradientLearner::GradientLearner;

  std::map<std::string, std::vector<float>> RowsForMean(double mean) const override {
    const double share = std::clamp(mean, 1e-6, 1 - 1e-6);
    const double constant =
        spec().loss() == v1::LOSS_LOGISTIC ? std::log(share / (1 - share)) : mean;
    return {{kFmConstant, {static_cast<float>(constant)}}};
  }

  bool IsCentred(const Statistics& statistics) const override {
    return statistics.fitted_pairs() > 0;
  }
};

class FmFamily final : public GradientFamily {
 public:
  bool Claims(const v1::ModelSpec& spec) const override { return spec.kind() == v1::KIND_FM; }

  absl::Status Resolve(v1::ModelSpec& spec) const override {
    if (!spec.has_factors()) spec.set_factors(16);
    return GradientFamily::Resolve(spec);
  }

  v1::Optimizer DefaultOptimizer(const v1::ModelSpec& /*spec*/) const override {
    return AdaGrad(0.2);
  }

  void SettleForFit(const FitFacts& facts, v1::ModelSpec& resolved) const override {
    if (facts.loss_is_open && facts.two_classes) resolved.set_loss(v1::LOSS_LOGISTIC);
    GradientFamily::SettleForFit(facts, resolved);
  }

  v1::RowForm RowFormOf(const v1::ModelSpec& resolved) const override {
    v1::RowForm form = Family::RowFormOf(resolved);
    form.set_takes_features(true);
    form.set_pairs_as_features(true);
    return form;
  }

  // A score is a constant, a weight for each feature, and the dot product of each pair of features'
  // factors. The sum over pairs is half of the square of the sum, less half of the sum of the
  // squares.
  v1::Graph GraphOf(const v1::ModelSpec& resolved) const override {
    const int factors = resolved.factors();
    v1::Graph graph;
    AddSparseDot(graph, "linear", kFmLinear, 1).mutable_initializer()->set_constant(0);
    AddSparseDot(graph, "factors", kFmFactors, factors);
    AddSparseDot(graph, "squares", kFmFactors, factors).set_squared(true);
    AddNode(graph, "square", {"factors", "factors"}).mutable_dot();
    AddNode(graph, "plus", {"square"}).mutable_scale()->set_factor(0.5);
    AddNode(graph, "minus", {"squares"}).mutable_scale()->set_factor(-0.5);
    AddNode(graph, "sum", {"linear", "plus", "minus"}).mutable_add();
    AddNode(graph, "score", {"sum"}).mutable_bias()->set_table(kFmConstant);
    return graph;
  }

  std::string_view factors_table() const override { return kFmFactors; }

  // MXNet's example, which has these names, is a classifier.
  std::optional<v1::ModelSpec> Recognize(const TableShapes& tables) const override {
    if (!AreExactly(tables, {kFmFactors, kFmLinear, kFmConstant}, {})) return std::nullopt;
    v1::ModelSpec spec;
    spec.set_kind(v1::KIND_FM);
    spec.set_loss(v1::LOSS_LOGISTIC);
    return spec;
  }

 private:
  std::unique_ptr<Learner> MakeLearner(BoundSpec bound) const override {
    return std::make_unique<FmLearner>(std::move(bound));
  }
};

}  // namespace

std::unique_ptr<const Family> MakeFmFamily() { return std::make_unique<FmFamily>(); }

}  // namespace factord::engine
