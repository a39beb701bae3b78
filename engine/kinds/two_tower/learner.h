#ifndef FACTORD_ENGINE_KINDS_TWO_TOWER_LEARNER_H_
#define FACTORD_ENGINE_KINDS_TWO_TOWER_LEARNER_H_

#include <memory>

#include "engine/kinds/two_tower/live.h"
#include "engine/learner/learner.h"

namespace factord::engine {

// The learner of a two_tower. It scores on the host, since a user's vector is one small product.
class TwoTowerLearner final : public Learner {
 public:
  using Learner::Learner;

  absl::StatusOr<Scores> Score(kvstore::ReadView view, const Inputs& inputs) const override;
  absl::StatusOr<std::unique_ptr<Retriever>> OpenRetriever(
      const kvstore::ReadView& view) const override;
  absl::Status LearnDetails(const kvstore::ReadView& view, const kvstore::BlobTable& before,
                            kvstore::WriteBatch& batch) const override;
  absl::StatusOr<kvstore::Contents> Fit(const FitContext& context) const override;

 private:
  absl::StatusOr<Learned> Learn(const kvstore::ReadView& view, EventBatch& batch) const override;
  absl::StatusOr<Learned> Preview(kvstore::ReadView view, EventBatch& batch) const override;
  absl::Status CheckEventCount(size_t events) const override;

  const absl::StatusOr<std::unique_ptr<Buckets>> live_steps_ = CompileLiveSteps(*this);
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_TWO_TOWER_LEARNER_H_
