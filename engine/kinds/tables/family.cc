#include "engine/kinds/tables/family.h"

#include <utility>

#include "engine/data/spec.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

// FindGraph refuses every call that would get this far.
class TablesLearner final : public Learner {
 public:
  using Learner::Learner;

  absl::StatusOr<kvstore::Contents> Fit(const FitContext& /*context*/) const override {
    return FindGraph().status();
  }

 private:
  absl::StatusOr<Learned> Learn(const kvstore::ReadView& /*view*/,
                                EventBatch& /*batch*/) const override {
    return FindGraph().status();
  }
};

class TablesFamily final : public Family {
 public:
  bool Claims(const v1::ModelSpec& spec) const override { return !HasGraph(spec); }

  absl::Status Resolve(v1::ModelSpec& spec) const override {
    if (spec.has_placement())
      return InvalidArgument(
          "the spec has a placement but nothing to place; give a kind or a graph");
    if (spec.has_loss() || spec.has_frozen())
      return InvalidArgument("loss and frozen do nothing for plain tables; give a kind or a graph");
    if (spec.has_precision())
      return InvalidArgument("plain tables have a precision each; give it when you create one");
    return absl::OkStatus();
  }

  v1::Graph GraphOf(const v1::ModelSpec& /*resolved*/) const override { return {}; }

 private:
  std::unique_ptr<Learner> MakeLearner(BoundSpec bound) const override {
    return std::make_unique<TablesLearner>(std::move(bound));
  }
};

}  // namespace

std::unique_ptr<const Family> MakeTablesFamily() { return std::make_unique<TablesFamily>(); }

}  // namespace factord::engine
