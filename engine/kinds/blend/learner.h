#ifndef FACTORD_ENGINE_KINDS_BLEND_LEARNER_H_
#define FACTORD_ENGINE_KINDS_BLEND_LEARNER_H_

#include "engine/kinds/als/learner.h"

namespace factord::engine {

// The learner of a blend: an mf by ALS for its taste, and the other Signals beside it.
class BlendLearner final : public AlsLearner {
 public:
  using AlsLearner::AlsLearner;

  absl::StatusOr<Scores> Score(kvstore::ReadView view, const Inputs& inputs) const override;
  absl::StatusOr<std::unique_ptr<Retriever>> OpenRetriever(
      const kvstore::ReadView& view) const override;
  std::vector<v1::Signal> DescribeSignals(const Statistics& statistics,
                                          bool has_details) const override;
  const char* baseline_name() const override { return "trending"; }
  absl::Status Unlearn(const kvstore::ReadView& view, Erased erased,
                       kvstore::WriteBatch& batch) const override;
  absl::Status LearnDetails(const kvstore::ReadView& view, const kvstore::BlobTable& before,
                            kvstore::WriteBatch& batch) const override;
  absl::StatusOr<kvstore::Contents> Fit(const FitContext& context) const override;
  std::optional<v1::Refits> PlanRefits(const Statistics& statistics) const override;

 private:
  absl::StatusOr<Learned> Learn(const kvstore::ReadView& view, EventBatch& batch) const override;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_BLEND_LEARNER_H_
